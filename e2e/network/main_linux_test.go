// Package network checks the guarded network with real clients. The tests run in network and mount
// namespaces of their own, which have no route out. Every name and server there is the test's.
package network

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

const insideVar = "BELAY_TEST_OWN_NETWORK"

func TestMain(m *testing.M) {
	if os.Getenv(insideVar) != "" {
		harness.Main(m)
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), insideVar+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	err := cmd.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		fmt.Println("these tests need user namespaces:", err)
		if !testenv.CI() {
			return
		}
	}
	if err != nil {
		os.Exit(1)
	}
}

// A user works on a machine that reaches the test's internet.
type user struct {
	*harness.Env
	*internet
	t    testing.TB
	tier string
	// mark is in $M. What carries it is this test's.
	mark string
}

func newUser(t testing.TB, tier string) *user {
	u := &user{Env: harness.New(t), internet: startInternet(t), t: t, tier: tier, mark: newMark()}
	for name := range strings.FieldsSeq(`HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy NPM_CONFIG_REGISTRY npm_config_registry
		NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO REQUESTS_CA_BUNDLE CURL_CA_BUNDLE CARGO_HTTP_CAINFO PIP_CERT`) {
		u.Unsetenv(name)
	}
	testenv.Write(t, u.Home, map[string]string{"company.pem": u.authority})
	u.Setenv("SSL_CERT_FILE", u.Home+"/company.pem")
	u.Setenv("CURL_CA_BUNDLE", u.Home+"/company.pem")
	u.Setenv("M", u.mark)
	u.Setenv("TERM", "xterm-256color")
	u.settings("")
	u.Commit(map[string]string{"a.txt": "alpha\n"})
	return u
}

func inBothTiers(t *testing.T, test func(*testing.T, *user)) {
	t.Parallel()
	for _, tier := range []string{"full", "basic"} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			test(t, newUser(t, tier))
		})
	}
}

func (u *user) settings(text string) { u.Settings("sandbox.tier = \"" + u.tier + "\"\n" + text) }

func (u *user) sh(script string, flags ...string) harness.Result {
	u.t.Helper()
	return u.Run(append(append([]string{"exec", "--no-checkpoint"}, flags...), "--", "bash", "-c", script)...)
}

// arrived takes what has reached any server with the user's mark.
func (u *user) arrived() string { return u.take(u.mark) }

func (u *user) terminal(args ...string) *harness.Terminal {
	return harness.OnTerminal(u.t, u.Command(args...), 160, 50)
}
