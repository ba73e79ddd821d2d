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

// Redact takes the secret values out of a text that is about to be sent. It first takes in every change made before
// the call, and traces each token that the text would show for the first time.
func (g *Guard) Redact(ctx context.Context, text string) (string, error) {
	g.tracing.Lock()
	defer g.tracing.Unlock()
	if err := g.Sync(ctx); err != nil {
		return "", err
	}
	text = g.o.Redactor.String(text)
	tokens := slices.DeleteFunc(secret.Tokens(text), func(token string) bool { return g.traced[token] })
	if len(tokens) == 0 {
		return text, nil
	}
	g.o.Redactor.Add(g.unlessCommitted(ctx, g.trace(ctx, tokens))...)
	for _, token := range tokens {
		g.traced[token] = true
	}
	return g.o.Redactor.String(text), nil
}

// trace returns the tokens that an ignored file of the person's holds.
func (g *Guard) trace(ctx context.Context, tokens []string) (found []string) {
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
	defer g.mu.Unlock()
	repo := g.worktreeOf(join(g.p.Dir(), "file"))
	if len(tokens) == 0 || repo == "" || g.o.Git == nil {
		return tokens
	}
	public, _ := g.commits.grep(ctx, repo, tokens, nil) // without an answer none is public
	return slices.DeleteFunc(slices.Clone(tokens), func(token string) bool { return slices.Contains(public, token) })
}
