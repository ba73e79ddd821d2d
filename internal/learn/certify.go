package learn

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"belay/internal/safefile"
	"belay/internal/text"
)

const (
	setupVersion     = 1
	sourceVariable   = "BELAY_LEARN_SOURCE"
	maxBinary        = 1 << 30
	contractPatience = 30 * time.Second
)

// setup is what Init records.
type setup struct {
	Version int    `json:"version"`
	SHA256  string `json:"sha256"`
	// Chosen says that BELAY_LEARN_SOURCE named the copy, so it follows no upgrade.
	Chosen bool `json:"chosen,omitempty"`
	// Project, if set, is played in place of the disposable one.
	Project string `json:"project,omitempty"`
}

func (r *Root) readSetup() (s setup, err error) {
	path := r.path(setupFile)
	content, err := text.Read(path, 1<<16)
	if err == nil {
		err = text.DecodeJSON(path, content, &s)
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

// certify copies the source binary into the root and returns its hash. A source
// that fails the contract check replaces nothing.
func (r *Root) certify(ctx context.Context) (sum string, err error) {
	source := r.getenv(sourceVariable)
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

// FollowUpgrade certifies this belay if the copy is of another, since a quest may need what that one lacks.
func (r *Root) FollowUpgrade(ctx context.Context) error {
	s, _ := r.readSetup() // doctor reports a broken record
	if s.SHA256 == "" || s.Chosen || r.getenv(sourceVariable) != "" {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if sum, err := hashFile(self, io.Discard); err != nil || sum == s.SHA256 {
		return err
	}
	return r.Init(ctx, InitOptions{})
}

func hashFile(path string, also io.Writer) (string, error) {
	f, err := safefile.OpenFollow(path)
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
