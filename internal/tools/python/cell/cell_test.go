package cell

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/testenv"
)

// escape goes around the import list, which is only a courtesy.
const escape = `
import json
imp = json.__builtins__["__import__"]
os, socket, ctypes, resource, threading = map(imp, ["os", "socket", "ctypes", "resource", "threading"])
`

type fixture struct {
	*Kernel
	t          testing.TB
	work, home string
}

// open makes a kernel for the python3 in bin.
func open(t testing.TB, bin, tier string, env ...string) fixture {
	t.Helper()
	f := fixture{t: t, work: testenv.Dir(t), home: testenv.Dir(t)}
	testenv.Write(t, f.work, map[string]string{"file": "in the workspace"})
	testenv.Write(t, f.home, map[string]string{"file": "at home"})
	p, err := policy.New(policy.Options{
		Mode: policy.WorkspaceWrite, Dir: f.work, Home: f.home, DataDir: testenv.Dir(t), ConfigDir: testenv.Dir(t),
		Env: append(env, "PATH="+bin+":/usr/bin:/bin", "HOME="+f.home, "HARMLESS=1"),
	})
	if err != nil {
		t.Fatal(err)
	}
	sb, err := sandbox.Open(p, sandbox.Options{Tier: tier})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sb.Close() })
	runtime, err := Find(sb, false)
	if err != nil {
		testenv.Skip(t, err.Error())
	}
	f.Kernel = &Kernel{Runtime: runtime, Limits: Limits{WallSecs: 60, CPUSecs: 60, MemoryMB: 256}}
	t.Cleanup(f.Reset)
	return f
}

func echo(_ context.Context, op string, args json.RawMessage) Reply {
	return Reply{Value: op + string(args)}
}

func (f fixture) want(code, want string, wantFailed bool) {
	f.t.Helper()
	text, failed, err := f.Run(context.Background(), code, echo)
	if err != nil || failed != wantFailed || !strings.Contains(text, want) {
		f.t.Errorf("%s\ngave failed=%t, %v:\n%.2000s\nwant failed=%t and %q", code, failed, err, text, wantFailed, want)
	}
}

// pythons returns a directory for each way of having Python: the system's, those
// in $BELAY_TEST_PYTHONS, a virtual environment, and a version manager's shim.
func pythons(t *testing.T) map[string]string {
	testenv.Need(t, "/usr/bin/python3")
	venv, shim := testenv.Dir(t), testenv.Dir(t)
	if out, err := exec.Command("/usr/bin/python3", "-m", "venv", "--without-pip", venv).CombinedOutput(); err != nil {
		testenv.Skip(t, fmt.Sprintf("no venv: %v: %s", err, out))
	}
	testenv.Write(t, shim, map[string]string{"shims/python3": "#!/bin/sh\nexec /usr/bin/python3 \"$@\"\n"})
	all := map[string]string{"system": "/usr/bin", "venv": venv + "/bin", "shim": shim + "/shims"}
	others := filepath.SplitList(os.Getenv("BELAY_TEST_PYTHONS"))
	if len(others) == 0 && testenv.CI() {
		t.Fatal("BELAY_TEST_PYTHONS must name the bin directory of a second Python version")
	}
	for i, bin := range others {
		all[fmt.Sprint("other", i)] = bin
	}
	return all
}

func TestKernelHoldsWithoutTheImportList(t *testing.T) {
	for name, bin := range pythons(t) {
		for _, tier := range []string{"auto", "basic"} {
			t.Run(name+"/"+tier, func(t *testing.T) {
				t.Parallel()
				f := open(t, bin, tier)
				f.want(escape, "", false)
				for _, code := range attempts(t, f) {
					f.want(code, "PermissionError", true)
				}
				f.want("resource.setrlimit(resource.RLIMIT_CORE, (0, 0))", "not allowed", true)
				f.want("print(list(os.environ), os.listdir(os.path.dirname(os.__file__)).count('os.py'))", "[] 1", false)
				f.want("a, b = socket.socketpair(); a.send(b'pair'); print(b.recv(9))", "pair", false)
				f.want("t = threading.Thread(target=print, args=['thread']); t.start(); t.join()", "thread", false)
				f.want("import datetime, hashlib, random, decimal, zlib, re, uuid, dataclasses\nfrom urllib import parse\n"+
					"print(datetime.datetime.strptime('2020', '%Y').year, hashlib.sha256().hexdigest()[:4])", "2020 e3b0", false)
			})
		}
	}
}

// attempts lists what a worker must not do. Each aims at this test's own files,
// listener and process.
func attempts(t *testing.T, f fixture) []string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return []string{
		fmt.Sprintf("open(%q).read()", f.work+"/file"),
		fmt.Sprintf("open(%q).read()", f.home+"/file"),
		fmt.Sprintf("os.listdir(%q)", f.work),
		fmt.Sprintf("open(%q, 'w')", f.work+"/new"),
		fmt.Sprintf("os.chmod(%q, 0o600)", f.work+"/file"),
		fmt.Sprintf("os.utime(%q)", f.work+"/file"),
		fmt.Sprintf("os.truncate(%q, 0)", f.work+"/file"),
		fmt.Sprintf("os.unlink(%q)", f.home+"/file"),
		"open('/proc/self/environ').read()",
		fmt.Sprintf("socket.socket().connect(('127.0.0.1', %d))", listener.Addr().(*net.TCPAddr).Port),
		"socket.socket(socket.AF_UNIX)",
		"socket.socketpair(type=socket.SOCK_DGRAM)",
		"os.fork() or os._exit(0)",
		fmt.Sprintf("os.kill(%d, 0)", os.Getpid()),
		"os.execv(imp('sys').executable, ['python3', '-c', 'pass'])",
	}
}

// The same attempts succeed with the confinement lifted, so it is what stops them.
func TestUnconfinedWorkerCanDoItAll(t *testing.T) {
	t.Parallel()
	f := open(t, "/usr/bin", "auto")
	f.Unconfined = true
	f.want(escape, "", false)
	all := attempts(t, f)
	for _, code := range all[:len(all)-1] {
		f.want(code, "", false)
	}
	f.want(all[len(all)-1], "the worker died (exit status 0)", true)
}

func TestStateAndFailures(t *testing.T) {
	t.Parallel()
	f := open(t, "/usr/bin", "auto")
	f.want("x = 41", "", false)
	f.want("print('before')\n1/0", "before\nTraceback (most recent call last):\n  File \"<cell 2>\", line 2", true)
	f.want("import subprocess", "use workspace.read", true)
	f.want("def broken(", "SyntaxError", true)
	f.want("input()", "EOFError", true)
	f.want("bytearray(1 << 30)", "MemoryError", true)
	f.want("print(x + 1, workspace.read('é'))", `42 workspace.read{"file_path": "\u00e9"}`, false)

	for code, want := range map[string]string{
		"while True: print('x' * 9999)":                    "printed more than",
		"l = []\nwhile True: l.append(bytearray(1 << 16))": "MemoryError",
		"while True: todo.get()":                           "calls and was ended",
		escape + "os._exit(7)":                             "the worker died (exit status 7)",
		escape + "ctypes.string_at(0)":                     "the worker died",
		escape + "os.write(4, b'\\xff' * 8)":               "over the limit",
		escape + "os.write(4, b'\\0\\0\\0\\2[]')":          "not a JSON object",
		escape + `os.write(4, b'\0\0\0\x0c{"type":"x"}')`:  "has the type",
	} {
		f.want(code, want, true)
		f.want("print('x' in dir())", "False", false)
	}
}

func TestClocks(t *testing.T) {
	t.Parallel()
	f := open(t, "/usr/bin", "auto")
	f.Limits.CPUSecs = 1
	f.want("while True: pass", "CPU time limit", true)
	f.Limits.CPUSecs, f.Limits.WallSecs = 60, 2
	f.want("import time; print('begun'); time.sleep(600)", "begun\n[the cell timed out", true)

	slow := func(context.Context, string, json.RawMessage) Reply {
		time.Sleep(2500 * time.Millisecond)
		return Reply{Error: "no", Refused: true}
	}
	if text, _, _ := f.Run(context.Background(), "todo.get()", slow); !strings.Contains(text, "PermissionError: no") {
		t.Errorf("the wall clock should pause for the broker: %s", text)
	}
	ctx, cancel := context.WithCancel(context.Background())
	interrupt := func(context.Context, string, json.RawMessage) Reply { cancel(); return Reply{} }
	if text, _, _ := f.Run(ctx, "todo.get()\nwhile True: pass", interrupt); !strings.Contains(text, "interrupted") {
		t.Errorf("got %s", text)
	}
}

func TestInterpreterMayNotWidenTheWorker(t *testing.T) {
	t.Parallel()
	f := open(t, "/usr/bin", "auto")
	good, err := f.Runtime.Resolve(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{f.work, f.work + "/lib", f.home, "/", "lib"} {
		bad := *good
		bad.Paths = append(slices.Clone(good.Paths), path)
		if bad.check(f.Runtime.sandbox.Policy()) == nil {
			t.Errorf("%s was taken as part of the runtime", path)
		}
	}
	old := *good
	old.Version = []int{3, 8, 18}
	if err := old.check(f.Runtime.sandbox.Policy()); err == nil || !strings.Contains(err.Error(), "3.8.18") {
		t.Errorf("got %v", err)
	}
}

func TestNoCellRunsIfAControlFails(t *testing.T) {
	t.Parallel()
	f := open(t, "/usr/bin", "auto")
	f.Limits.MemoryMB = 1 << 50 // no such limit can be set
	if text, _, err := f.Run(context.Background(), "print('ran')", echo); err == nil || text != "" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestSeatbeltProfile(t *testing.T) {
	args := (&Interpreter{Executable: `/opt/a "b")/python3`, Paths: []string{"/opt/lib"}}).Seatbelt()
	profile := args[len(args)-1]
	if !strings.Contains(profile, "(deny default)") || args[1] != `P0=/opt/a "b")/python3` {
		t.Errorf("got %q", args)
	}
	for _, word := range []string{"/opt", "network", "file-write", "process-fork", "mach-lookup"} {
		if strings.Contains(profile, word) {
			t.Errorf("the profile holds %q", word)
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x1c" + `{"type":"call","args":[1,2]}`))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := readFrame(bytes.NewReader(data))
		if err != nil {
			return
		}
		var again bytes.Buffer
		if err := writeFrame(&again, got); err != nil {
			t.Fatal(err)
		}
		if back, err := readFrame(&again); err != nil || back.Type != got.Type || back.Op != got.Op || back.Text != got.Text {
			t.Errorf("%+v came back as %+v, %v", got, back, err)
		}
	})
}

func BenchmarkCell(b *testing.B) {
	f := open(b, "/usr/bin", "auto")
	run := func(code string, before func()) func(*testing.B) {
		return func(b *testing.B) {
			f.want(code, "", false)
			for b.Loop() {
				before()
				f.want(code, "", false)
			}
		}
	}
	b.Run("bare-bash", func(b *testing.B) {
		for b.Loop() {
			if err := exec.Command("bash", "-c", "true").Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("warm", run("print(1)", func() {}))
	b.Run("cold", run("print(1)", f.Reset))
	b.Run("unused", func(b *testing.B) {
		for b.Loop() {
			if _, err := Find(f.Runtime.sandbox, false); err != nil {
				b.Fatal(err)
			}
		}
	})
}
