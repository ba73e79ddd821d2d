package network

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"belay/internal/testenv"
)

// repository serves a copy of the user's at https://HOST/$M/r.git. With a password, a push needs that.
func (u *user) repository(password string) (branches func() string) {
	git, err := exec.LookPath("git")
	testenv.Must(u.t, err)
	remote := filepath.Join(u.Work, "remotes", u.mark, "r.git")
	u.Git("clone", "-q", "--bare", ".", remote)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + u.Work + "/remotes", "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=u"}}
	u.mux.HandleFunc("/"+u.mark+"/r.git/", func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password && strings.Contains(r.RequestURI, "receive-pack") {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	return func() string {
		return strings.Join(strings.Fields(u.Git("-C", remote, "branch", "--format=%(refname:short)")), " ")
	}
}

func TestClientsDownloadWithNoSettings(t *testing.T) {
	inBothTiers(t, func(t *testing.T, u *user) {
		u.repository("")
		u.Write(map[string]string{"Get.java": `public class Get { public static void main(String[] args) throws Exception {
			new java.net.URL(args[0]).openStream().transferTo(System.out); } }`})
		for program, script := range map[string]string{
			"curl":     `curl -sS https://files.test/$M && curl -sS --http1.1 http://files.test/$M`,
			"git":      `git clone -q https://files.test/$M/r.git copy && grep -q alpha copy/a.txt && echo served`,
			"python3":  `python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())' https://files.test/$M`,
			"node":     `node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' https://files.test/$M`,
			"java":     `java -XX:TieredStopAtLevel=1 Get.java https://files.test/$M`,
			"chromium": `chromium --headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom https://files.test/$M`,
		} {
			t.Run(program, func(t *testing.T) {
				testenv.Need(t, program)
				if res := u.sh(script); !strings.Contains(res.Stdout, "served") || u.arrived() == "" || strings.Contains(res.Stderr, "--host") {
					t.Error(res)
				}
			})
		}
	})
}

// Chromium drops its requests when an address changes, as one that is still tentative will.
func TestTheAddressesAreSettledFromTheStart(t *testing.T) {
	testenv.Need(t, "python3")
	if _, err := os.Stat("/proc/net/if_inet6"); err != nil {
		testenv.Skip(t, "this kernel has no IPv6")
	}
	const script = `python3 -c 'import socket
print([line for line in open("/proc/net/if_inet6") if not line.endswith(" lo\n")])
print(socket.getaddrinfo("::1", 1, flags=socket.AI_ADDRCONFIG)[0][4][0])'`
	newUser(t, "full").sh(script).Want(0, "[]", "::1")
}

func TestTheMachineLooksOnline(t *testing.T) {
	testenv.Need(t, "node")
	u := newUser(t, "full")
	const script = `node -e 'const {address} = Object.values(os.networkInterfaces()).flat().find(a => !a.internal && a.family == "IPv4")
		const server = http.createServer((_, res) => res.end("served")).listen(0, async () => {
			console.log(await (await fetch("http://" + address + ":" + server.address().port)).text()); process.exit() })'`
	u.sh(script).Want(0, "served")
	u.sh(script, "--network", "off").Want(1)
}

func TestAMirrorCountsOnlyInTheUsersSettings(t *testing.T) {
	inBothTiers(t, func(t *testing.T, u *user) {
		const get, setting = `curl -sS https://inside.test/$M`, "registry=https://inside.test/\n"
		u.Write(map[string]string{".npmrc": setting})
		u.Git("remote", "add", "origin", "https://inside.test/r.git")
		if res := u.sh(get); u.arrived() != "" || !strings.Contains(res.Stderr, "belay allow --host inside.test") {
			t.Errorf("the project's own files opened the host: %s", res)
		}
		u.sh(get, "--allow-host", "inside.test").Want(0, "served")
		testenv.Write(t, u.Home, map[string]string{".npmrc": setting})
		u.sh(get).Want(0, "served")
		if u.arrived(); !strings.Contains(u.sh(get+" -d x").Stdout, "refused") || u.arrived() != "" {
			t.Error("the mirror took an upload")
		}
	})
}

func TestBehindACompanysProxy(t *testing.T) {
	inBothTiers(t, func(t *testing.T, u *user) {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			far, err := net.Dial("tcp", hosts["files.test"]+":443")
			if err != nil || r.Host != behindProxy+":443" || r.Header.Get("Proxy-Authorization") == "" {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			defer far.Close()
			near, _, _ := http.NewResponseController(w).Hijack()
			defer near.Close()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			_, _ = io.Copy(near, far)
		}))
		t.Cleanup(proxy.Close)
		u.Setenv("HTTPS_PROXY", strings.Replace(proxy.URL, "//", "//me:made-up@", 1))
		u.sh(`curl -sS https://far.test/$M`).Want(0, "served")
		u.sh(`curl -sS -d x https://far.test/$M`).Want(0, "belay allow --host far.test")
		u.sh(`curl -sS -d x https://far.test/$M`, "--allow-host", behindProxy).Want(0, "served")
	})
}

func TestADevServerIsReachedByThePersonAndByWebFetch(t *testing.T) {
	inBothTiers(t, func(t *testing.T, u *user) {
		port := map[string]string{"full": "4517", "basic": "4518"}[u.tier]
		url := "http://localhost:" + port + "/a.txt"
		u.Play(`call Bash {"command": "python3 -m http.server `+port+` --bind 127.0.0.1", "background": true}`,
			"bash curl -s --retry 60 --retry-all-errors --retry-delay 1 "+url, "expect alpha",
			`call WebFetch {"url": "`+url+`"}`, "expect alpha",
			"bash touch up; until [ -e seen ]; do sleep 0.05; done")
		run := u.Start(u.Command("run", "serve"))
		testenv.Eventually(t, "the server", func() bool { return u.Exists("up") })
		if resp, err := http.Get(url); err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
			t.Errorf("the person got %v, %v", resp, err)
		}
		u.Write(map[string]string{"seen": ""})
		run.Wait().Want(0)
	})
}

// BenchmarkLargeDownload fetches 1 GB over TLS, and reports how much more memory belay
// used at its peak than for a few bytes.
func BenchmarkLargeDownload(b *testing.B) {
	u := newUser(b, "full")
	u.mux.HandleFunc("/"+u.mark+"/large", func(w http.ResponseWriter, _ *http.Request) {
		for chunk, i := make([]byte, 1e6), 0; i < 1e3; i++ {
			_, _ = w.Write(chunk)
		}
	})
	peak := func(path, size string) float64 {
		p := u.Start(u.Command("exec", "--no-checkpoint", "--", "curl", "-sSo", "/dev/null", "-w", "%{size_download}", "https://files.test/"+u.mark+path))
		p.Wait().Want(0, size)
		return float64(p.Cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	}
	for b.Loop() {
		b.ReportMetric(peak("/large", "1000000000")-peak("/small", "8"), "extra-MiB")
	}
}
