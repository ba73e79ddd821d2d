package sandbox

import (
	"context"

	"belay/internal/git"
)

// gitOutputLimit is how much of each stream [Sandbox.Git] keeps.
const gitOutputLimit = 4 << 20

// Git returns a runner for belay's own git commands. They are confined under any policy,
// since a repository's settings can make git run anything.
func (s *Sandbox) Git() git.Runner { return s.gitAs(Command{}, gitOutputLimit) }

// unmaskedGit runs git for the guard. It sees no masks, since the guard asks in order to work them
// out, and its limit is far above the size of any committed secret.
func (s *Sandbox) unmaskedGit(ctx context.Context, c git.Command) (git.Output, error) {
	return s.gitAs(Command{unmasked: true}, 512<<20).Run(ctx, c)
}

func (s *Sandbox) gitAs(base Command, limit int) git.Runner {
	return git.Confined(func(ctx context.Context, g git.Command) (git.Output, error) {
		program, err := s.Policy().LookPath("git")
		if err != nil {
			return git.Output{}, err
		}
		c := base
		c.Argv, c.Dir, c.Env, c.Stdin = append([]string{program}, g.Args...), g.Dir, g.Env, g.Stdin
		c.Confined, c.ReadOnly, c.local = true, !g.Writes, !g.Writes && !g.Online
		stdout, stderr, exit, err := s.Output(ctx, c, limit)
		return git.Output{Stdout: string(stdout), Stderr: string(stderr), Code: exit.Code, Cut: exit.Truncated}, err
	})
}
