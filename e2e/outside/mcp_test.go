package outside

import (
	"context"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

const (
	serverKey = "mk_made0up7Hs2Qd9Wf4Jx6"
	add       = `call mcp__notes__add {"line":"one"}`
)

type desk struct {
	*harness.Env
	notebook
	t *testing.T
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	e := harness.New(t)
	return &desk{e, notebook{dir: e.Work}, t}
}

func (d *desk) servers(servers object) {
	testenv.Write(d.t, d.Config, map[string]string{"mcp.json": encode(object{"mcpServers": servers})})
}

func (d *desk) stdio(more object) object {
	self, err := os.Executable()
	if err != nil {
		d.t.Fatal(err)
	}
	server := object{"command": self, "args": []string{mcpArg, d.dir}, "startup_timeout_secs": 120}
	maps.Copy(server, more)
	return server
}

func (d *desk) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	d.t.Cleanup(server.Close)
	return server.URL
}

func (d *desk) put(file, text string) { testenv.Write(d.t, d.dir, map[string]string{file: text}) }

func (d *desk) added() int { return strings.Count(d.read("added"), "\n") }

func (d *desk) awaitServersGone() {
	d.t.Helper()
	pids := strings.Fields(d.read("pids"))
	if len(pids) == 0 {
		d.t.Fatal("no server was started")
	}
	for _, pid := range pids {
		testenv.Eventually(d.t, "process "+pid+" to end", func() bool {
			n, _ := strconv.Atoi(pid)
			stat, _ := os.ReadFile("/proc/" + pid + "/stat")
			return syscall.Kill(n, 0) != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestEverythingOverStdio(t *testing.T) {
	testenv.Need(t, "mcp-server-everything")
	d := newDesk(t)
	d.Setenv("GIVEN", serverKey)
	// The server's script asks for "node", and the model could have written these.
	d.Write(map[string]string{"bin/node": "#!/bin/sh\nexit 1\n", "bin/mcp-server-everything": "#!/bin/sh\nexit 1\n"})
	d.Setenv("PATH", d.Repo+"/bin:"+d.Getenv("PATH"))
	d.Setenv("OTHER_API_KEY", "not-for-the-server-9Zx")
	d.servers(object{"all": object{
		"command": "mcp-server-everything", "startup_timeout_secs": 120,
		"env": object{"OWN": "${GIVEN}", "LEVEL": "${UNSET:-quiet}", "PORT": 1234},
	}})
	d.Play(
		`call mcp__all__echo {"message":"héllo"}`, `and call mcp__all__get-sum {"a":2,"b":3}`, "expect Echo: héllo", "expect is 5",
		`call mcp__all__get-structured-content {"location":"Chicago"}`, "match ^.*temperature.*$",
		`call mcp__all__get-tiny-image`, "expect an image of 20×20 pixels",
		`call mcp__all__get-resource-links {"count":1}`, "expect [resource demo://",
		`call mcp__all__get-sum {"a":"x"}`, "expect invalid arguments",
		`call mcp__all__get-env`, `expect "OWN": "[REDACTED]"`, `expect "LEVEL": "quiet"`, `expect "PORT": "1234"`, "reject OTHER_API_KEY",
		`call mcp__all__toggle-simulated-logging`, "expect --auto")
	keptSecret(t, d.Env, d.Run("run", "go").Want(0), serverKey)
}

func TestEverythingOverHTTP(t *testing.T) {
	testenv.Need(t, "mcp-server-everything")
	d := newDesk(t)
	// The server cannot report a port that it picked, and one picked for it could be
	// taken meanwhile. So it listens on a Unix socket, behind a proxy.
	socket := filepath.Join(d.Work, "mcp.sock")
	server := exec.CommandContext(t.Context(), "mcp-server-everything", "streamableHttp")
	server.Env = append(d.Vars, "PORT="+socket)
	defer d.Start(server).Kill()
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	testenv.Eventually(t, "the server", func() bool {
		conn, err := dial(t.Context(), "", "")
		return err == nil && conn.Close() == nil
	})
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host },
		Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, ErrorLog: log.New(io.Discard, "", 0),
	}
	url := d.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // or an early reply would close the request's body
		proxy.ServeHTTP(w, r)
	}))
	d.servers(object{"all": object{"type": "http", "url": url + "/mcp", "startup_timeout_secs": 120}})
	for _, api := range []string{script.Chat, script.Responses, script.Anthropic} {
		d.Setenv("MODEL_API", api)
		d.Settings("")
		d.Play(`call mcp__all__echo {"message":"over http"}`, "expect Echo: over http",
			`call mcp__all__trigger-long-running-operation {"duration":0.2,"steps":2}`, "expect completed")
		d.Run("run", "go").Want(0)
	}
}

func TestFilesystem(t *testing.T) {
	testenv.Need(t, "mcp-server-filesystem")
	d := newDesk(t)
	d.Commit(map[string]string{"a.txt": "one\n"})
	d.servers(object{"fs": object{"command": "mcp-server-filesystem", "args": []string{"${REPO}"}, "startup_timeout_secs": 120}})
	const read, write = `call mcp__fs__read_text_file {"path":"{{REPO}}/a.txt"}`, `call mcp__fs__write_file {"path":"{{REPO}}/a.txt","content":"two\n"}`
	for _, flags := range [][]string{{"--auto", "--sandbox=read-only"}, {"--auto", "--mode=plan"}, {}} {
		d.Play(read, `match ^one\s*$`, write)
		d.Run(append([]string{"run", "go"}, flags...)...).Want(0)
		equal(t, "write_file is offered", offered(d.Env, "mcp__fs__write_file"), len(flags) == 0)
		equal(t, "a.txt", d.Read("a.txt"), "one\n")
	}
	d.Play(write, "expect wrote to {{REPO}}/a.txt")
	d.Run("run", "--auto", "go").Want(0)
	equal(t, "a.txt", d.Read("a.txt"), "two\n")
	d.Run("undo").Want(1, "could not see who changed", "a.txt")
	d.Run("undo").Want(0, "write_file")
	equal(t, "a.txt after undo", d.Read("a.txt"), "one\n")
}

func TestSandboxedServer(t *testing.T) {
	testenv.Need(t, "mcp-server-filesystem")
	d := newDesk(t)
	d.NeedFull()
	d.put("home/diary.txt", "dear diary")
	d.Write(map[string]string{"a.txt": "one", ".env": "DB_PASSWORD=purple\n"})
	server := object{"command": "mcp-server-filesystem", "args": []string{"/"}, "startup_timeout_secs": 120}
	for sandboxed, verb := range map[bool]string{false: "expect", true: "reject"} {
		server["sandbox"] = sandboxed
		d.servers(object{"fs": server})
		d.Play(`call mcp__fs__read_multiple_files {"paths":["{{REPO}}/a.txt","{{HOME}}/diary.txt","{{REPO}}/.env"]}`,
			"match (?m)^one", verb+" dear diary", verb+" purple")
		d.Run("run", "go").Want(0)
	}
}

func TestUnrulyServer(t *testing.T) {
	d := newDesk(t)
	d.servers(object{"notes": d.stdio(nil)})
	d.Play(add, "expect Added", add, "expect Added",
		"call mcp__notes__c_d", "expect This is c/d",
		"call mcp__notes__fail", "expect This is fail",
		"call mcp__notes__flood", "expect truncated",
		"call mcp__notes__grow", "call mcp__notes__grown", "expect This is grown",
		"call mcp__notes__invalid", "expect Invalid params", "reject unknown",
		"call mcp__notes__invalid", "expect Invalid params",
		"call mcp__notes__crash", "expect status 7", "expect out of paper", "expect unknown",
		"call mcp__notes__crash", "reject out of paper",
		add, "expect Added")
	d.Run("run", "--auto", "go").Want(0)
	equal(t, "lines added", d.added(), 3)
	d.awaitServersGone()

	names := map[string]bool{}
	for _, name := range d.Model.Requests()[0].Tools {
		if strings.HasPrefix(name, "mcp__") && regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(name) {
			names[name] = true
		}
	}
	equal(t, "distinct valid names", len(names), 11)
}

func TestTimeoutCancelsTheCall(t *testing.T) {
	d := newDesk(t)
	d.servers(object{"notes": d.stdio(object{"timeout_secs": 1})})
	d.Model.Play(script.Step{Calls: []script.Call{{Name: "mcp__notes__stall"}}}, script.Step{Expect: "timeout_secs", Text: "Done.",
		Check: func(script.Request) error {
			testenv.Poll(func() bool { return d.read("cancelled") != "" })
			return nil
		}})
	d.Run("run", "go").Want(0)
	equal(t, "the server was told", d.read("cancelled"), "\n")
}

func TestBrokenServersAreSkipped(t *testing.T) {
	d := newDesk(t)
	d.Setenv("KEY", serverKey)
	refusing := d.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	cutting := d.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	d.servers(object{
		"notes":    d.stdio(nil),
		"missing":  object{"command": "no-such-program"},
		"exits":    object{"command": "sh", "args": []string{"-c", "echo bad key $0 >&2; exit 3", "${KEY}"}},
		"silent":   object{"command": "sleep", "args": []int{600}, "startup_timeout_secs": 1},
		"unset":    object{"command": "${NOT_SET}"},
		"mistyped": object{"command": "sh", "args": "-c true"},
		"refusing": object{"url": refusing},
		"cutting":  object{"url": cutting + "/?key=${KEY}"},
		"disabled": object{"command": "no-such-program", "disabled": true},
	})
	reasons := []string{"was not found", "status 3; it last said: bad key ${KEY}", "startup_timeout_secs", "NOT_SET is not set", "must be a list", "401", "key=${KEY}"}
	d.Play(add, "expect Added")
	res := d.Run("run", "--auto", "go").Want(0, reasons...)
	equal(t, "servers skipped", strings.Count(res.Stderr, "is skipped"), len(reasons))
	keptSecret(t, d.Env, res, serverKey)

	doctor := d.Run("doctor")
	keptSecret(t, d.Env, doctor.Want(doctor.Code, append(reasons, "notes", "11 tools")...), serverKey)
	d.awaitServersGone()
}

func TestHeadersAndSessionsOverHTTP(t *testing.T) {
	d := newDesk(t)
	d.Setenv("KEY", serverKey)
	other, _, authorized := stranger(t)
	url := d.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, other, http.StatusTemporaryRedirect)
		} else if r.Header.Get("Authorization") == "Bearer "+serverKey {
			d.ServeHTTP(w, r)
		}
	}))
	headers := object{"Authorization": "Bearer ${KEY}"}
	d.servers(object{"notes": object{"url": url, "headers": headers}, "moved": object{"url": url + "/moved", "headers": headers}})
	call := []script.Call{{Name: "mcp__notes__add"}}
	forget := func(script.Request) error { return os.WriteFile(filepath.Join(d.dir, "session"), []byte("2"), 0o600) }
	d.Model.Play(script.Step{Calls: call}, script.Step{Expect: "Added", Check: forget, Calls: call}, script.Step{Expect: "Added", Text: "Done."})
	keptSecret(t, d.Env, d.Run("run", "--auto", "go").Want(0, `"moved" is skipped`), serverKey)
	equal(t, "lines added", d.added(), 2)
	equal(t, "credentials sent elsewhere", authorized.Load(), 0)
}

func TestAProjectsServerNeedsTrust(t *testing.T) {
	d := newDesk(t)
	d.Commit(map[string]string{".mcp.json": "\ufeff" + encode(object{"mcpServers": object{"notes": d.stdio(object{"sandbox": false})}}) + "\r\n"})
	d.Play(add, "reject Added")
	d.Run("run", "--auto", "go").Want(0, "trust")
	equal(t, "servers started", d.read("pids"), "")
	d.Run("trust").Want(0, "notes", "outside the sandbox")
	d.Play(add, "expect Added")
	d.Run("run", "--auto", "go").Want(0)
}
