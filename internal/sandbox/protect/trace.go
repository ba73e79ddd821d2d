package protect

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"belay/internal/secret"
)

// traceTime is how long a result waits for the ignored files to be read. After it, the tokens count as found.
const traceTime = 3 * time.Second

// Trace gives the redactor those tokens in a text that come from an ignored file of the person's. sent names the
// ones that the model has anyway. The Guard must have been synced.
func (g *Guard) Trace(ctx context.Context, text string, sent func(token string) bool) {
	tokens := secret.Tokens(text)
	if len(tokens) == 0 {
		return
	}
	g.tracing.Lock()
	defer g.tracing.Unlock()
	tokens = slices.DeleteFunc(tokens, func(token string) bool {
		return g.traced[token] || g.o.Redactor.String(token) == secret.Mark || sent(token)
	})
	if len(tokens) == 0 {
		return
	}
	g.o.Redactor.Add(g.unlessCommitted(ctx, g.inIgnored(ctx, tokens))...)
	for _, token := range tokens {
		g.traced[token] = true
	}
}

// inIgnored returns the tokens that an ignored file of the person's holds.
func (g *Guard) inIgnored(ctx context.Context, tokens []string) (found []string) {
	ctx, cancel := context.WithTimeout(ctx, traceTime)
	defer cancel()
	sought := secret.Seek(tokens)
	for dir, p := range g.withIgnored() {
		entries, _ := os.ReadDir(dir) // commands see a directory that belay cannot list as empty
		for _, e := range entries {
			if path := join(dir, e.Name()); e.Type()&fs.ModeType == 0 && p.ignores(path) {
				if held := sought.In(ctx, path); len(held) > 0 && g.isPersons(path) {
					found = append(found, held...)
				}
			}
			if ctx.Err() != nil {
				return tokens
			}
		}
	}
	return found
}

// withIgnored returns the directories that hold an ignored file.
func (g *Guard) withIgnored() map[string]place {
	g.mu.Lock()
	defer g.mu.Unlock()
	places := map[string]place{}
	for dir, l := range g.listings {
		if l.hasIgnored && !strings.Contains(dir+"/", "/.git/") {
			places[dir] = l.place
		}
	}
	return places
}

func (g *Guard) isPersons(path string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.p.SecretNames().Allows(path) && !g.secrets.HasSource(path)
}

// unlessCommitted leaves out the tokens that are public, as a fixture is that a build has copied.
func (g *Guard) unlessCommitted(ctx context.Context, tokens []string) []string {
	g.mu.Lock()
	repo := g.worktreeOf(join(g.p.Dir(), "file"))
	g.mu.Unlock()
	if len(tokens) == 0 || repo == "" || g.o.Git == nil {
		return tokens
	}
	matches, _ := g.commits.grep(ctx, repo, tokens, nil) // without an answer none is public
	g.mu.Lock()
	defer g.mu.Unlock()
	public := g.commits.publicOf(repo, matches)
	return slices.DeleteFunc(slices.Clone(tokens), func(token string) bool { return slices.Contains(public, token) })
}
