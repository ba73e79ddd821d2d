// Package cell runs the model's Python in the machine's real CPython, in a worker
// that can touch nothing. The worker's only way out is the broker, and each frame
// from it is treated as hostile.
package cell

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/internal/host"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox"
)

//go:embed worker.py
var workerSource string

// flags keep the environment, the user's site and any bytecode cache out.
var flags = []string{"-I", "-S", "-B", "-X", "utf8", "-c"}

// startPatience bounds the start of an interpreter.
const startPatience = time.Minute

// A Runtime is the Python on PATH. It is not run until a cell needs it.
type Runtime struct {
	program string
	sandbox *sandbox.Sandbox

	mu    sync.Mutex
	found *Interpreter
}

// An Interpreter is the program behind a shim or a virtual environment, with the
// files that it needs.
type Interpreter struct {
	Name       string
	Version    []int
	Executable string
	Loaders    []string
	Paths      []string
}

// Find looks for Python where the model cannot write. Without a sandbox there is
// none to be had, unless cells are unconfined.
func Find(sb *sandbox.Sandbox, unconfined bool) (*Runtime, error) {
	if sb.Tier() == sandbox.None && !unconfined {
		return nil, errors.New("this machine cannot confine a Python worker")
	}
	program, err := sb.Policy().LookPath("python3")
	if err != nil {
		return nil, err
	}
	if name, old := tooOld(program); old {
		return nil, fmt.Errorf("%s is %s, and cells need CPython 3.9 or later", program, name)
	}
	return &Runtime{program: program, sandbox: sb}, nil
}

// tooOld tells an old Python by the name that its link leads to, without running
// it. One behind a shim is found out by Resolve.
func tooOld(program string) (name string, old bool) {
	target, _ := filepath.EvalSymlinks(program)
	name = filepath.Base(target)
	var minor int
	_, err := fmt.Sscanf(name, "python3.%d", &minor)
	return name, err == nil && minor < 9
}

// Resolve asks the program, once, what it really is.
func (r *Runtime) Resolve(ctx context.Context) (*Interpreter, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.found != nil {
		return r.found, nil
	}
	out, err := r.describe(ctx)
	var in Interpreter
	if err == nil {
		err = json.Unmarshal(out, &in)
	}
	if err == nil {
		err = in.check(r.sandbox.Policy())
	}
	if err != nil {
		return nil, fmt.Errorf("cells need CPython 3.9 or later as python3 on PATH, outside the workspace; %s: %w", r.program, err)
	}
	r.found = &in
	return r.found, nil
}

// describe runs in the sandbox and in /, because a version manager's shim obeys
// files in its working directory, which the model may have written.
func (r *Runtime) describe(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	argv := slices.Concat([]string{r.program}, flags, []string{workerSource, "describe"})
	if r.sandbox.Tier() == sandbox.None {
		return host.Prepare(ctx, "/", r.sandbox.Policy().Environ(), argv...).Output()
	}
	out, stderr, exit, err := r.sandbox.Output(ctx, sandbox.Command{Argv: argv, Dir: "/", ReadOnly: true, Confined: true}, 64<<10)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("exit code %d: %s", exit.Code, strings.TrimSpace(string(stderr)))
	}
	return out, err
}

// check refuses an interpreter whose files would give a worker more than a runtime.
func (in *Interpreter) check(p *policy.Policy) error {
	if in.Name != "cpython" || slices.Compare(in.Version, []int{3, 9}) < 0 {
		return fmt.Errorf("it is %s %s", in.Name, in.Release())
	}
	for _, path := range slices.Concat(in.Paths, in.Loaders, []string{in.Executable}) {
		if !filepath.IsAbs(path) || safefile.Within(path, p.Root()) || safefile.Within(p.Root(), path) || p.ReadOnly().CheckDir(path) != nil {
			return fmt.Errorf("%s is in the workspace, holds it, or is outside the grants", path)
		}
	}
	return nil
}

// Release is the version, as in 3.12.1.
func (in *Interpreter) Release() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(in.Version), "[]"), " ", ".")
}
