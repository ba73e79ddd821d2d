package learn

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/learn/progress"
	"belay/internal/textfile"
)

const (
	setupVersion     = 1
	maxBinary        = 1 << 30
	contractPatience = 30 * time.Second
)

// setup is what Init records.
type setup struct {
	Version int    `json:"version"`
	SHA256  string `json:"sha256"`
	// Project, if set, is played in place of the disposable one.
	Project string `json:"project,omitempty"`
}

func (r *Root) readSetup() (s setup, err error) {
	path := r.path(setupFile)
	text, err := textfile.Read(path, 1<<16)
	if err == nil {
		err = textfile.DecodeJSON(path, text, &s)
	}
	if err == nil && s.Version != setupVersion {
		err = fmt.Errorf("%s has version %d, and this belay reads version %d", path, s.Version, setupVersion)
	}
	if err != nil {
		return setup{}, err
	}
	return s, nil
}

// Project returns the directory in which the course is played.
func (r *Root) Project() string {
	if s, _ := r.readSetup(); s.Project != "" { // doctor reports a broken record
		return s.Project
	}
	return r.path(sandboxDir)
}

// A Contract lists what a belay offers to the course. `belay learn contract` prints it.
type Contract struct {
	Progress int      `json:"progress"`
	Events   []string `json:"events"`
	Settings []string `json:"settings"`
}

// observed lists the events that the course records.
func observed() []event.Type {
	return []event.Type{
		event.SessionStart, event.TurnStart, event.Context, event.Assistant, event.ToolCall, event.ToolResult,
		event.ApprovalRequested, event.ApprovalResolved, event.Todos, event.Hook, event.Command, event.AgentEnd,
	}
}

// OwnContract describes this binary.
func OwnContract() Contract {
	c := Contract{Progress: progress.Version}
	for _, t := range observed() {
		c.Events = append(c.Events, string(t))
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[config.Settings]()) {
		c.Settings = append(c.Settings, field.Tag.Get("toml"))
	}
	return c
}

// lacks names what the course relies on and c does not offer.
func (c Contract) lacks() (missing []string) {
	if c.Progress != progress.Version {
		missing = append(missing, fmt.Sprintf("version %d of the progress log", progress.Version))
	}
	for _, t := range observed() {
		if !slices.Contains(c.Events, string(t)) {
			missing = append(missing, "the event "+string(t))
		}
	}
	for _, key := range append(ownedKeys(), "models") {
		if !slices.Contains(c.Settings, key) {
			missing = append(missing, "the setting "+key)
		}
	}
	return missing
}

func (r *Root) checkContract(ctx context.Context, binary string) error {
	ctx, cancel := context.WithTimeout(ctx, contractPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "learn", "contract")
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.path(homeDir), r.Environ(), time.Second
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("it cannot be run: %w", errors.Unwrap(err))
	}
	context.AfterFunc(ctx, func() { _ = out.Close() }) // a child of it may hold the pipe open
	var c Contract
	err = json.NewDecoder(io.LimitReader(out, 1<<16)).Decode(&c)
	cancel()
	_ = cmd.Wait() // only the answer counts
	if err != nil {
		return errors.New("it is not a belay that can host the course: it did not answer the contract check")
	}
	if missing := c.lacks(); len(missing) > 0 {
		return fmt.Errorf("it fails the contract check: it lacks %s", strings.Join(missing, ", "))
	}
	return nil
}

// certify copies the source binary into the root and returns its hash. A source
// that fails the contract check replaces nothing.
func (r *Root) certify(ctx context.Context) (sum string, err error) {
	source := r.getenv("BELAY_LEARN_SOURCE")
	if source == "" {
		if source, err = os.Executable(); err != nil {
			return "", fmt.Errorf("belay cannot find itself (%w); name the binary in BELAY_LEARN_SOURCE", err)
		}
	}
	tmp, err := os.CreateTemp(filepath.Dir(r.path(binaryFile)), ".belay-")
	if err != nil {
		return "", err
	}
	defer os.Remove(tmp.Name())
	sum, err = hashFile(source, tmp)
	if err = errors.Join(err, tmp.Chmod(0o700), tmp.Sync(), tmp.Close()); err == nil {
		err = r.checkContract(ctx, tmp.Name())
	}
	if err != nil {
		return "", fmt.Errorf("%s cannot be certified: %w. BELAY_LEARN_SOURCE must be the path of a belay binary, or unset", source, err)
	}
	return sum, os.Rename(tmp.Name(), r.path(binaryFile))
}

func hashFile(path string, also io.Writer) (string, error) {
	f, err := textfile.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	n, err := io.Copy(io.MultiWriter(h, also), io.LimitReader(f, maxBinary+1))
	if n > maxBinary {
		err = fmt.Errorf("%s is larger than %d MiB", path, maxBinary>>20)
	}
	return fmt.Sprintf("%x", h.Sum(nil)), err
}

// Verify returns the path of the certified copy, if it is still what was certified.
func (r *Root) Verify() (string, error) {
	const fix = "run `belay learn init` to certify a new copy; your progress is kept"
	binary := r.path(binaryFile)
	sum, err := hashFile(binary, io.Discard)
	if err != nil {
		return "", fmt.Errorf("the course's copy of belay cannot be read: %w; %s", err, fix)
	}
	s, err := r.readSetup()
	if err != nil {
		// With the record lost, a copy of the very program that is running is still sound.
		self, _ := os.Executable()
		if s.SHA256, _ = hashFile(self, io.Discard); s.SHA256 != sum {
			return "", fmt.Errorf("the course's copy of belay cannot be verified: %w; %s", err, fix)
		}
	}
	if sum != s.SHA256 {
		return "", fmt.Errorf("%s has changed since it was certified (its hash differs), and is not started; %s", binary, fix)
	}
	return binary, nil
}
