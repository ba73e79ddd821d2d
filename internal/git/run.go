package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A Command is one run of git.
type Command struct {
	Args  []string // without the program's name
	Dir   string   // default: the runner's
	Env   []string // added to the runner's
	Stdin *os.File

	Writes bool // it may change files; otherwise a sandbox is read-only
	Online bool // it may contact a remote
}

// An Output is what git printed, and its exit status.
type Output struct {
	Stdout, Stderr string
	Code           int
	Cut            bool // git printed more than the runner keeps
}

// An Error is a run of git that ended with a status other than 0.
type Error struct{ Output }

func (e *Error) Error() string {
	return "git: " + cmp.Or(strings.TrimSpace(e.Stdout+"\n"+e.Stderr), fmt.Sprintf("exit status %d", e.Code))
}

// Whole returns the output without its last line end. It is an error if git failed, or if the output was cut.
func (o Output) Whole() (string, error) {
	switch {
	case o.Code != 0:
		return "", &Error{Output{Stderr: o.Stderr, Code: o.Code}}
	case o.Cut:
		return "", errors.New("git's answer is too long to be checked; narrow the request, or use Bash")
	}
	return strings.TrimSuffix(o.Stdout, "\n"), nil
}

// A Runner runs git. Get one from a sandbox, or from [Host].
type Runner struct {
	start   func(context.Context, Command) (Output, error)
	options []string
}

// Confined returns a Runner for start, which must run git inside a sandbox.
func Confined(start func(context.Context, Command) (Output, error)) Runner {
	// Safety does not rest on these. They spare work that nobody asked for.
	return Runner{start: start}.With("-c", "core.hooksPath="+os.DevNull, "-c", "core.fsmonitor=false", "-c", "maintenance.auto=false")
}

// With returns a Runner that puts options before each command's arguments.
func (r Runner) With(options ...string) Runner {
	return Runner{r.start, slices.Concat(r.options, options)}
}

// Without returns a Runner that clears every setting in the named sections, such as "filter" and "hook".
func (r Runner) Without(ctx context.Context, sections ...string) (Runner, error) {
	keys, err := r.Ask(ctx, "config", "-z", "--name-only", "--list")
	if err != nil {
		return Runner{}, err
	}
	for key := range strings.SplitSeq(keys, "\x00") {
		// Git rejects an empty number or command for a hook, and a hook without events never runs.
		if section, _, _ := strings.Cut(key, "."); !slices.Contains(sections, section) || section == "hook" && !strings.HasSuffix(key, ".event") {
			continue
		}
		if strings.Contains(key, "=") { // -c would cut the name there
			return Runner{}, fmt.Errorf("git's setting %q cannot be switched off: rename it, or use Bash", key)
		}
		r = r.With("-c", key+"=")
	}
	return r, nil
}

// Run runs c to its end. An exit status other than 0 is no error.
func (r Runner) Run(ctx context.Context, c Command) (Output, error) {
	env := []string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}
	if !c.Online {
		env = append(env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
	}
	c.Args, c.Env = slices.Concat(r.options, c.Args), append(env, c.Env...)
	out, err := r.start(ctx, c)
	if ctx.Err() != nil {
		return Output{}, context.Cause(ctx)
	}
	return out, err
}

// Do runs c and returns [Output.Whole].
func (r Runner) Do(ctx context.Context, c Command) (string, error) {
	out, err := r.Run(ctx, c)
	if err != nil {
		return "", err
	}
	return out.Whole()
}

// Ask is Do for a command that changes nothing.
func (r Runner) Ask(ctx context.Context, args ...string) (string, error) {
	return r.Do(ctx, Command{Args: args})
}
