package mcp

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/config"
	"belay/internal/network"
	"belay/internal/sandbox"
	"belay/internal/secret"
)

// A Host is where servers run.
type Host struct {
	// Dir is a server's working directory, and Home what "~" stands for.
	Dir, Home string
	// Env is the scrubbed environment, and LookPath finds a program by its bare name.
	Env      []string
	LookPath func(name string) (string, error)
	// Sandbox runs the servers that ask for it.
	Sandbox *sandbox.Sandbox
	// Getenv gives the proxy settings for HTTP servers.
	Getenv func(string) string
	// DataDir holds the sign-ins, whose tokens Redactor learns.
	DataDir  string
	Redactor *secret.Redactor
	// Network and AllowPrivate bound the addresses that a server names for signing in.
	Network      network.Rules
	AllowPrivate []string
}

// NewHost returns the host for a session's servers. With no sandbox to take the
// policy from, they get PATH and HOME alone.
func NewHost(cfg *config.Config, sb *sandbox.Sandbox) Host {
	h := Host{
		Dir: cfg.Root, Home: cfg.Home, Sandbox: sb, Getenv: cfg.Getenv, LookPath: exec.LookPath,
		DataDir: cfg.DataDir, Redactor: secret.NewRedactor(), AllowPrivate: cfg.Web.AllowPrivate,
	}
	if sb == nil {
		h.Env = []string{"PATH=" + cfg.Getenv("PATH"), "HOME=" + cfg.Home}
		return h
	}
	p := sb.Policy().ReadOnly() // scrubs even under full access
	// An unconfined server must not pick up what the model left in the session's
	// temporary directory, nor an interpreter from a directory that it can write.
	h.Env = slices.DeleteFunc(p.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "TMPDIR=") })
	for _, name := range []string{"TMPDIR", "XDG_RUNTIME_DIR"} {
		if value := cfg.Getenv(name); value != "" {
			h.Env = append(h.Env, name+"="+value)
		}
	}
	path := slices.DeleteFunc(filepath.SplitList(cfg.Getenv("PATH")), func(dir string) bool {
		resolved, err := filepath.EvalSymlinks(dir)
		return err != nil || !filepath.IsAbs(dir) || p.Writable(filepath.Clean(dir)) || p.Writable(resolved)
	})
	// An empty PATH would mean the working directory.
	h.Env = append(h.Env, "PATH="+cmp.Or(strings.Join(path, string(filepath.ListSeparator)), "/usr/bin:/bin"))
	h.LookPath = p.LookPath
	return h
}

func (h Host) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(h.Home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(h.Dir, name)
}

// program finds a server's command, on the PATH in its own env if it has one.
func (h Host) program(s *Server) (string, error) {
	if strings.Contains(s.Command, "/") {
		return h.path(s.Command), nil
	}
	if s.Sandbox {
		return s.Command, nil // looked up inside, as for any command
	}
	for _, dir := range filepath.SplitList(string(s.Env["PATH"])) {
		// What came in by ${PATH} is left to LookPath, which knows what the model can write.
		if !filepath.IsAbs(dir) || slices.Contains(filepath.SplitList(h.Getenv("PATH")), dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, s.Command)); err == nil {
			return path, nil
		}
	}
	path, err := h.LookPath(s.Command)
	if err != nil && strings.Contains(s.Command, " ") {
		return "", fmt.Errorf(`the program %q was not found; its arguments belong in "args"`, s.Command)
	} else if err != nil {
		return "", fmt.Errorf(`the program %q was not found on PATH, outside the writable grants; install it, or give its path in "command"`, s.Command)
	}
	return path, nil
}
