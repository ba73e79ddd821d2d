package learn

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/text"
)

// header holds the keys that the course owns, with their values.
//
//go:embed header.toml
var header string

const (
	maxSettings = 1 << 20
	// blankURL stands where the learner has yet to give an address. No request is made to it.
	blankURL = "https://your-server.invalid/v1"
)

func ownedKeys() (keys []string) {
	for line := range strings.Lines(header) {
		if key, _, ok := strings.Cut(line, " = "); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// writeSettings puts the header and the owned keys in place, and adds extra at the end.
func (r *Root) writeSettings(extra string) error {
	path := r.Settings()
	old, err := text.Read(path, maxSettings)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := regenerate(old)
	if err != nil {
		return fmt.Errorf("%s: %w; it was left as it is: mend it, or delete it and run `belay learn init`", path, err)
	}
	if text += extra; text == old {
		return nil
	}
	return safefile.WriteFile(path, []byte(text), 0o600)
}

// regenerate replaces the header and the owned keys, and keeps every other line.
func regenerate(text string) (string, error) {
	data := []byte(text)
	if err := toml.Unmarshal(data, new(map[string]any)); err != nil {
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := e.Position()
			return "", fmt.Errorf("line %d is not valid TOML", line) // its message may quote a key
		}
		return "", errors.New("it is not valid TOML")
	}
	p := unstable.Parser{KeepComments: true}
	p.Reset(data)
	var kept strings.Builder
	owned, headerLines := ownedKeys(), strings.Split(header, "\n")
	from, drop, inTable, dropTable := 0, false, false, false
	for p.NextExpression() {
		e := p.Expression()
		at, isOwned := e.Raw, false
		if e.Kind == unstable.Comment {
			isOwned = slices.Contains(headerLines, string(e.Data))
		} else {
			key := e.Key()
			key.Next()
			at, isOwned = key.Node().Raw, slices.Contains(owned, string(key.Node().Data))
			if e.Kind != unstable.KeyValue {
				inTable, dropTable = true, isOwned
			} else if inTable {
				isOwned = dropTable
			}
		}
		start := bytes.LastIndexByte(data[:at.Offset], '\n') + 1
		if !drop {
			kept.WriteString(text[from:start])
		}
		from, drop = start, isOwned
	}
	if !drop {
		kept.WriteString(text[from:])
	}
	if rest := strings.TrimSpace(kept.String()); rest != "" {
		return header + "\n" + rest + "\n", nil
	}
	return header, nil
}

// Config loads the configuration that a session of the course gets with no flags.
func (r *Root) Config() (*config.Config, error) {
	return config.Load(config.Options{Dir: r.Project(), Env: r.Environ()})
}

// Contains returns an error if cfg would let the model reach the course's own files.
func (r *Root) Contains(cfg *config.Config) error {
	if cfg.Policy == string(policy.FullAccess) || cfg.UnsafeUnconfinedCells {
		return errors.New("the course is played inside the sandbox, which keeps the model from your progress and your real files; " +
			"leave out danger-full-access and unconfined cells")
	}
	p, err := checkout.NewPolicy(cfg)
	if err != nil {
		return err
	}
	if p.Writable(r.path(binaryFile)) || p.Writable(r.path(gitFile)) {
		return fmt.Errorf("the settings let the model write the course's own files under %s; narrow sandbox.writable in %s", r.Dir, r.Settings())
	}
	return nil
}
