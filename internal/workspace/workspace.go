package workspace

import (
	"io"
	"io/fs"
	"sync"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// Options are the parts of a session that a Workspace uses. All are optional.
type Options struct {
	// DataDir holds the intents. Without it a crash may leave half a change.
	DataDir string
	// IsSecretFile recognises a secret by its inode, whatever its name.
	IsSecretFile func(fs.FileInfo) bool
	// Authored is told each content before it is written, so that the file is not taken for a person's secret.
	Authored func(content []byte)
	Redactor *secret.Redactor
	// Trace gives the Redactor the secret values in a text that it does not know yet.
	Trace func(text string)
	// Hide reports further files for Walk to leave out, by absolute path. It is
	// called from several goroutines at once.
	Hide func(path string) bool
	Temp SharedTemp
}

// A Workspace opens files under a policy. It is safe for concurrent use.
type Workspace struct {
	policy func() *policy.Policy // the one in force
	opts   Options
	// applying lets one Apply run at a time.
	applying sync.Mutex
	// afterStep is called between the steps of Apply, for tests to crash in.
	afterStep func(step string) error
}

// Open returns the workspace of p. It touches no file.
func Open(p *policy.Policy, o Options) *Workspace {
	return OpenFollowing(func() *policy.Policy { return p }, o)
}

// OpenFollowing is Open for a policy that can gain grants. It asks current at each use.
func OpenFollowing(current func() *policy.Policy, o Options) *Workspace {
	return &Workspace{policy: current, opts: o, afterStep: func(string) error { return nil }}
}

// Dir is the directory that relative names start from.
func (w *Workspace) Dir() string { return w.policy().Dir() }

// Redact removes known secret values from text. Call it before cutting the
// text, since it does not recognise a part of a value.
func (w *Workspace) Redact(text string) string { return w.opts.Redactor.String(text) }

// RedactAround is Redact for a line of which about the bytes from start to end are to be shown. It also
// recognises a token there that no result has shown before.
func (w *Workspace) RedactAround(line string, start, end int) string {
	const margin = 512
	if w.opts.Trace != nil {
		w.opts.Trace(line[min(max(start-margin, 0), len(line)):min(end+margin, len(line))])
	}
	return w.Redact(line)
}

// ReadFile returns the content of the regular file name, of at most limit
// bytes. Its errors wrap fs.ErrNotExist, safefile.ErrTooLarge or a
// *policy.Denial when that is the cause.
func (w *Workspace) ReadFile(name string, limit int64) ([]byte, error) {
	p, err := w.ForRead(name)
	if err != nil {
		return nil, err
	}
	f, err := w.OpenFile(p)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadAll(limit)
}

// OpenFile opens the regular file at p. It never blocks on a FIFO and never
// opens a device.
func (w *Workspace) OpenFile(p Path) (*safefile.File, error) {
	if err := w.mayRead(p.real); err != nil {
		return nil, err
	}
	var f *safefile.File
	err := safefile.InParent(w.policy().HostPath(p.real), func(dir safefile.Dir, base string) (err error) {
		f, err = dir.OpenFile(base, p.real)
		return err
	})
	if err != nil {
		return nil, pathError(p.real, err)
	}
	if err := w.refuseSecret(f, p.names...); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// refuseSecret refuses an open file that is a secret by its inode, or by its content
// under one of the names that it was reached by.
func (w *Workspace) refuseSecret(f *safefile.File, names ...string) error {
	if w.opts.IsSecretFile != nil && w.opts.IsSecretFile(f.Info) {
		return w.policy().SecretDenial(f.Name())
	}
	for _, name := range names {
		kind := w.policy().SecretKind(name)
		if !kind.NeedsContent() {
			continue
		}
		content, err := io.ReadAll(io.NewSectionReader(f, 0, secret.MaxFile))
		switch {
		case err != nil:
			return err
		case !kind.IsSecret(content):
		case kind == secret.KeyFile:
			return w.policy().SecretDenial(name)
		default:
			return &policy.Denial{Path: name, Kind: policy.KindSecret,
				Message: name + " holds credentials, so the file tools do not open it; ask the user for the setting that you need, or to move the credentials out"}
		}
	}
	return nil
}
