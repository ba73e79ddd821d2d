// Package toolbox finds and runs the user's own tools: executables that describe
// themselves. They run outside the sandbox, with the user's own authority.
package toolbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"belay/internal/config"
	"belay/internal/host"
)

const (
	maxTools        = 128
	describeTimeout = 5 * time.Second
	maxDescription  = 64 << 10
	executeTimeout  = 10 * time.Minute
	maxOutput       = 8 << 20
	// maxResult bounds what the model reads of the output.
	maxResult = 32 << 10
)

// A Tool is an executable that has described itself.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
	Path              string

	lines bool // it takes key=value lines, not JSON
	dir   string
	env   []string
}

// Discover asks every executable in the toolbox directories what it is. Of two
// with one name, the earlier is kept. What is broken is skipped, and named in
// problems. Under the read-only policy nothing runs.
func Discover(ctx context.Context, cfg *config.Config) (tools []*Tool, problems []error) {
	if cfg.Policy == "read-only" {
		return nil, nil
	}
	paths, problems := executables(cfg.Toolbox)
	if len(paths) == 0 {
		return nil, problems
	}
	env := host.Env(cfg, "PWD="+cfg.Dir)
	found, errs := make([]*Tool, len(paths)), make([]error, len(paths))
	var group errgroup.Group
	group.SetLimit(16)
	for i, path := range paths {
		found[i] = &Tool{Path: path, dir: cfg.Dir, env: env}
		group.Go(func() error { errs[i] = found[i].describe(ctx); return nil })
	}
	_ = group.Wait() // each failure is in errs
	for i, t := range found {
		if j := slices.IndexFunc(tools, func(kept *Tool) bool { return kept.Name == t.Name }); errs[i] == nil && j >= 0 {
			errs[i] = fmt.Errorf("has the same name as %s", tools[j].Path)
		}
		if errs[i] != nil {
			problems = append(problems, fmt.Errorf("the toolbox tool %s is skipped: it %w", t.Path, errs[i]))
		} else {
			tools = append(tools, t)
		}
	}
	return tools, problems
}

func executables(dirs []string) (paths []string, problems []error) {
	for i, dir := range dirs {
		if slices.Contains(dirs[:i], dir) {
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, fmt.Errorf("a toolbox directory is skipped: %w", err))
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			info, err := os.Stat(path)
			if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 || entry.Name()[0] == '.' || strings.HasSuffix(path, "~") {
				continue
			}
			if len(paths) == maxTools {
				return paths, append(problems, fmt.Errorf("the toolbox has more than %d tools; %s and those after it are skipped", maxTools, path))
			}
			paths = append(paths, path)
		}
	}
	return paths, problems
}

func (t *Tool) run(ctx context.Context, action string, stdin []byte, timeout time.Duration, limit int) (host.Result, error) {
	res, err := host.Run(ctx, host.Command{
		Argv: []string{t.Path}, Dir: t.dir, Env: append(slices.Clip(t.env), "TOOLBOX_ACTION="+action),
		Stdin: stdin, Timeout: timeout, Limit: limit,
	})
	if err == nil && res.Exit != 0 {
		err = errors.New(res.Ending())
	}
	return res, err
}

func (t *Tool) describe(ctx context.Context) error {
	res, err := t.run(ctx, "describe", nil, describeTimeout, maxDescription)
	if err != nil {
		return errors.New(strings.TrimSuffix(err.Error()+": "+host.Clip(res.Stderr, 300), ": "))
	}
	if err := t.parse(res.Stdout); err != nil {
		return fmt.Errorf("describes itself badly: %w", err)
	}
	return nil
}

// Input returns what the tool reads on stdin for args, a JSON object.
func (t *Tool) Input(args json.RawMessage) ([]byte, error) {
	if !t.lines {
		return append(slices.Clip(args), '\n'), nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(args, &fields); err != nil {
		return nil, err
	}
	var input []byte
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value := string(fields[key])
		if value == "null" {
			continue
		}
		_ = json.Unmarshal(fields[key], &value) // anything but a string stays JSON
		// A second line would be read as another argument.
		if strings.ContainsAny(key, "=\r\n") || strings.ContainsAny(value, "\r\n\x00") {
			return nil, fmt.Errorf("this tool takes each argument on one line, and %q has a line break; give it without", key)
		}
		input = fmt.Appendf(input, "%s=%s\n", key, value)
	}
	return input, nil
}

// Execute runs the tool on the result of Input, and returns what it printed.
// If it fails, that includes its stderr, and the error says how it ended.
func (t *Tool) Execute(ctx context.Context, input []byte) (string, error) {
	res, err := t.run(ctx, "execute", input, executeTimeout, maxOutput)
	output := host.Clip(res.Stdout, maxResult)
	if err != nil || output == "" {
		output = strings.TrimSpace(output + "\n" + host.Clip(res.Stderr, maxResult/4))
	}
	return output, err
}
