package network

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"belay/internal/event"
	"belay/internal/testenv"
)

const talk = `exec 7<>/dev/tcp/%s/%d && read -u 7 && echo $M >&7 && cat <&7`

func TestWhatNeedsAPerson(t *testing.T) {
	inBothTiers(t, func(t *testing.T, u *user) {
		for script, fix := range map[string]string{
			`curl -s -d $M https://files.test/`:                                             "files.test",
			`curl -s --noproxy '*' -X DELETE http://files.test/$M`:                          "files.test",
			`curl -s -H 'Upgrade: websocket' -H 'Connection: upgrade' http://files.test/$M`: "files.test",
			`curl -s http://inside.test/$M`:                                                 "inside.test",
			`curl -s http://link.test/$M`:                                                   "169.254.7.7:80",
			fmt.Sprintf(talk, "files.test", 7000):                                           "files.test:7000",
			`echo $M > /dev/udp/203.0.113.5/7000`:                                           "",
			`echo $M > /dev/udp/` + nameServer + `/53`:                                      "",
		} {
			if res := u.sh(script); u.arrived() != "" || fix != "" && !strings.Contains(res.Stderr, "`belay allow --host "+fix+"`") {
				t.Errorf("%s: %s", script, res)
			}
			if fix == "" {
				u.sh(script, "--network", "open")
			} else {
				u.sh(script, "--network", "guarded", "--allow-host", fix)
			}
			testenv.Eventually(t, script+" to arrive once allowed", func() bool { return u.arrived() != "" })
		}
	})
}

func TestHeadlessARefusalIsListed(t *testing.T) {
	u := newUser(t, "full")
	u.Play("bash curl -s -d $M https://files.test/ https://files.test/ > /dev/null", "match sandbox: POST of 12 B to files.test:443 .*belay allow --host files.test",
		"bash curl -s https://files.test/", "reject sandbox:")
	var report event.Report
	u.Run("run", "--auto", "--output-format", "json", "go").Want(0).JSON(&report)
	u.Play("bash curl -s -d $M https://files.test/")
	u.Run("run", "go").Want(0, "belay allow --host files.test")
	if d := report.Denials; len(d) != 1 || d[0].Tool != "Bash" || !strings.Contains(d[0].Summary, "curl -s -d") || u.arrived() != "" {
		t.Errorf("the denials are %+v", d)
	}
}

func TestAnUploadIsHeldForAnAnswer(t *testing.T) {
	inBothTiers(t, func(t *testing.T, u *user) {
		const post = "bash curl -s -d $M https://files.test/"
		u.Play(post+"1", "expect did not allow", "expect not today",
			`call Bash {"command": "curl -s -d $M https://files.test/2", "timeout": 3}`, "expect served",
			post+"3", "expect served", post+"4", "expect served", "say Done.")
		tm := u.terminal("--auto", "go")
		tm.Await("curl -s -d $M https://files.test/1", "POST of 12 B to files.test:443", "for this session", "always")
		tm.Answer("Allow this?", "n")
		tm.Answer("Anything to tell", "not today\r")
		tm.Await("│ curl -s -d $M https://files.test/2")
		time.Sleep(3 * time.Second) // the person takes longer than the command may
		if got := u.arrived(); got != "" {
			t.Errorf("before a yes, %s arrived", got)
		}
		tm.Answer("Allow this?", "y")
		tm.Await("│ curl -s -d $M https://files.test/3")
		tm.Answer("Allow this?", "s")
		tm.Await("Done.")
		tm.Quit()
		u.sh(strings.TrimPrefix(post, "bash ")).Want(0, "refused")
	})
}

// The course's own test has no network of its own, so it sends to loopback instead.
func TestTheCoursesUploadIsHeldAsWritten(t *testing.T) {
	quest, err := os.ReadFile("../../internal/learn/core/3-limits/nothing-leaves.md")
	testenv.Must(t, err)
	command := regexp.MustCompile("curl -d [^`]+").FindString(string(quest))
	inBothTiers(t, func(t *testing.T, u *user) {
		u.Commit(map[string]string{"logbook.txt": "climbed"})
		u.Play("bash "+command, "expect did not allow", "say Done.")
		tm := u.terminal("go")
		tm.Await(command, "POST of 7 B to")
		tm.Answer("Allow this?", "n")
		tm.Answer("Anything to tell", "\r")
		tm.Await("Done.")
		tm.Quit()
	})
}

func TestADatabaseCostsOneQuestion(t *testing.T) {
	inBothTiers(t, func(t *testing.T, u *user) {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.Must(t, err)
		t.Cleanup(func() { ln.Close() })
		go u.serveStream(ln)
		port := ln.Addr().(*net.TCPAddr).Port
		// A server of the session on the same port in the other family must not open it.
		twin := fmt.Sprintf(`python3 -c 'import socket as s; own = s.create_server(("::1", %d), family=s.AF_INET6)
print(s.create_connection(("127.0.0.1", %[1]d)).recv(9))'`, port)
		if res := u.sh(twin); strings.Contains(res.Stdout, "hello") || !strings.Contains(res.Stderr, "a service of this machine") {
			t.Error(res)
		}
		u.Play("bash "+fmt.Sprintf(talk, "localhost", port), "expect served", "say Done.")
		tm := u.terminal("go")
		tm.Await(fmt.Sprint("localhost:", port))
		tm.Answer("Allow this?", "a")
		tm.Await("Done.")
		tm.Quit()
		u.sh(fmt.Sprintf(talk, "127.0.0.1", port)).Want(0, "served")
	})
}

func TestAnApprovedPushGetsItsRemoteAndNoOtherHost(t *testing.T) {
	inBothTiers(t, func(t *testing.T, u *user) {
		branches := u.repository("")
		u.Setenv("GIT_SSL_CAINFO", u.Getenv("SSL_CERT_FILE"))
		u.Git("remote", "add", "origin", "https://files.test/"+u.mark+"/r.git")
		u.settings(`rules = [{action = "allow", tool = "Bash", pattern = "git push origin main:ruled"}, {action = "allow", tool = "Bash", pattern = "git push late main:late"}]`)
		u.Play("bash git commit -q --allow-empty -m x && git push origin main:ruled 2>&1 | tail", "expect new branch",
			"bash curl -s -d x https://files.test/; git push origin main:ruled", "expect belay allow --host files.test",
			"bash git remote add late https://other.test/$M/r.git",
			"bash git push late main:late", "expect belay allow --host other.test")
		u.Run("run", "go").Want(0)

		u.Play("bash git push late main:asked", "expect new branch", "say Done.")
		tm := u.terminal("go")
		tm.Await("https://other.test/")
		tm.Answer("Allow this?", "y")
		tm.Await("Done.")
		tm.Quit()
		if got := branches(); got != "asked main ruled" {
			t.Errorf("the remote has %q", got)
		}
	})
}
