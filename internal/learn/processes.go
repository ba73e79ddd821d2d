package learn

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"belay/internal/checkout"
	"belay/internal/git"
	"belay/internal/learn/pack"
	"belay/internal/sandbox"
	"belay/internal/tools/mcp"
)

const (
	maxOutput   = 1 << 20
	gitPatience = 30 * time.Second
)

// start makes a check that needs a process.
func (ch *checker) start(ctx context.Context, check pack.Check) error {
	if !ch.thorough {
		return errLater
	}
	if err, ran := ch.started[check]; ran {
		return err
	}
	err := ch.openSandbox()
	if err != nil {
		return fmt.Errorf("the check cannot run: %w", err)
	}
	switch c := check.(type) {
	case *pack.Command:
		err = ch.command(ctx, c)
	case *pack.Git:
		err = ch.git(ctx, c)
	case *pack.Handshake:
		err = ch.handshake(ctx, c)
	}
	ch.started[check] = err
	return err
}

func (ch *checker) openSandbox() (err error) {
	if ch.sandbox != nil {
		return nil
	}
	if ch.cfg, err = ch.root.Config(); err != nil {
		return err
	}
	if err := ch.root.Contains(ch.cfg); err != nil {
		return err
	}
	project, err := checkout.Open(ch.cfg, checkout.Options{})
	if err != nil {
		return err
	}
	ch.sandbox, ch.started = project.Sandbox, map[pack.Check]error{}
	return nil
}

func (ch *checker) command(ctx context.Context, c *pack.Command) error {
	argv, shown := []string{"bash", "-c", ch.expandShell(c.Shell)}, c.Shell
	if c.Shell == "" {
		argv, shown = nil, strings.Join(c.Argv, " ")
		for _, arg := range c.Argv {
			argv = append(argv, ch.expand(arg))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	stdout, stderr, exit, err := ch.sandbox.Output(ctx, sandbox.Command{Argv: argv, Confined: true}, maxOutput)
	says := func(test *pack.Text, out []byte) bool {
		return test.MatchWith(string(out), ch.expand) || test.MatchWith(strings.TrimSpace(string(out)), ch.expand)
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("`%s` did not end within %v", shown, c.Timeout)
	case err != nil:
		return fmt.Errorf("`%s` did not run: %w", shown, err)
	case !c.ExitCode.Match(exit.Code):
		return fmt.Errorf("`%s` exits with %d", shown, exit.Code)
	case !says(c.Stdout, stdout) || !says(c.Stderr, stderr):
		return fmt.Errorf("`%s` does not print what the quest expects", shown)
	}
	return nil
}

// expandShell fills in the placeholders so that each stays one literal word,
// whatever quotes the author put around it.
func (ch *checker) expandShell(command string) string {
	var b strings.Builder
	open := "" // the quote that is open, if any
	for command != "" {
		piece := command[:1]
		switch {
		case strings.HasPrefix(command, "{sandbox}") || strings.HasPrefix(command, "{agent_dir}"):
			name := command[:strings.IndexByte(command, '}')+1]
			command = command[len(name):]
			if path := ch.expand(name); quote(path) == path {
				b.WriteString(path)
			} else {
				b.WriteString(open + quote(path) + open)
			}
			continue
		case piece == `\` && open != "'":
			piece = command[:min(2, len(command))]
		case piece == open:
			open = ""
		case open == "" && (piece == "'" || piece == `"`):
			open = piece
		}
		b.WriteString(piece)
		command = command[len(piece):]
	}
	return b.String()
}

// quote writes s as one word of the shell.
func quote(s string) string {
	if s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=@+") == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// git runs read-only and in the sandbox: the model may have set the repository up to run programs.
func (ch *checker) git(ctx context.Context, c *pack.Git) error {
	repo, err := ch.locate(c.Repo)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, gitPatience)
	defer cancel()
	ask := func(args ...string) (string, bool) {
		out, err := ch.sandbox.Git().With("--literal-pathspecs").Run(ctx, git.Command{Args: args, Dir: repo})
		return strings.TrimSpace(out.Stdout), err == nil && out.Code == 0
	}
	status, ok := ask("status", "--porcelain")
	if !ok {
		return fmt.Errorf("%s is not a repository that git can read", repo)
	}
	if clean := status == ""; c.Clean != nil && *c.Clean != clean || c.Dirty != nil && *c.Dirty == clean {
		if clean {
			return errors.New("the working tree has no changes")
		}
		return errors.New("the working tree has uncommitted changes")
	}
	if c.Commits != nil {
		out, _ := ask("rev-list", "--count", "HEAD") // it fails before the first commit
		if n, _ := strconv.Atoi(out); !c.Commits.Match(n) {
			return fmt.Errorf("the number of commits is %d", n)
		}
	}
	if c.Branch != "" {
		if _, ok := ask("show-ref", "--verify", "--quiet", "refs/heads/"+c.Branch); !ok {
			return fmt.Errorf("there is no branch %s", c.Branch)
		}
	}
	if c.Diff != nil {
		if diff, _ := ask("diff", "--no-ext-diff", "--no-color", "HEAD", "--"); !c.Diff.Match(diff) {
			return errors.New("the uncommitted changes lack what the quest expects")
		}
	}
	if c.Restored != "" {
		path := filepath.Clean(ch.expand(c.Restored))
		_, tracked := ask("ls-files", "--error-unmatch", "--", path)
		if changes, ok := ask("status", "--porcelain", "--", path); !tracked || !ok || changes != "" {
			return fmt.Errorf("%s is not as it was committed", path)
		}
	}
	return nil
}

func (ch *checker) handshake(ctx context.Context, c *pack.Handshake) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	servers, warnings := mcp.Servers(ch.cfg)
	lacking := errors.New(strings.Join(append(warnings, "no MCP server of that name is configured"), "; "))
	for i := range servers {
		s := &servers[i]
		if !c.Server.Match(s.Name) {
			continue
		}
		client := mcp.NewClient(s, mcp.NewHost(ch.cfg, ch.sandbox))
		_, err := client.Tools(ctx)
		client.Close()
		if err == nil {
			return nil
		}
		r := checkout.NewRedactor(ch.cfg)
		r.Add(s.Secrets()...)
		lacking = fmt.Errorf("the MCP server %s does not answer: %s", s.Name, r.String(err.Error()))
	}
	return lacking
}
