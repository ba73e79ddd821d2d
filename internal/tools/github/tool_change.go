package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"belay/internal/gate/ledger"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/tool"
)

// lookup makes an action's Lookup of a function that returns a result or "".
func lookup(find func(context.Context, ledger.Attempt) (string, error)) func(context.Context) (tool.Result, bool, error) {
	return func(ctx context.Context) (tool.Result, bool, error) {
		text, err := find(ctx, ledger.AttemptIn(ctx))
		return tool.Result{Text: text}, text != "", err
	}
}

// identity lists what decides an effect, so that an argument that the action
// ignores cannot make a repeat look like a new call.
func identity(parts ...any) json.RawMessage {
	data, _ := json.Marshal(parts) // they are strings and numbers
	return data
}

func (t *adapter) publishing(summary, remote string) tool.Effect {
	return tool.Effect{
		Summary: summary, Remote: remote + " in " + t.Remotes.Base.FullName(),
		Class: tool.Ask, Why: "it posts to " + t.Remotes.Base.FullName() + " in your name",
	}
}

func (t *adapter) comment(a arguments) (tool.Action, error) {
	body := t.red.String(a.Body)
	if strings.TrimSpace(body) == "" {
		return tool.Action{}, errors.New("comment needs a body")
	}
	what := fmt.Sprintf("comment on #%d", a.Number)
	return tool.Action{
		Effect:   t.publishing(what, what),
		Identity: identity("comment", a.Number, body),
		Preview:  func() string { return body },
		Run:      run(func(ctx context.Context) (string, error) { return t.api.Comment(ctx, a.Number, body) }),
		Lookup: lookup(func(ctx context.Context, attempt ledger.Attempt) (string, error) {
			return t.api.FindComment(ctx, attempt, a.Number, body)
		}),
	}, nil
}

func (t *adapter) create(a arguments) (tool.Action, error) {
	d := Draft{Title: t.red.String(a.Title), Body: t.red.String(a.Body), Base: a.Base}
	if strings.TrimSpace(d.Title) == "" || a.Kind == "" {
		return tool.Action{}, errors.New(`create needs a title, and a kind: "issue" or "pr"`)
	}
	what, id := fmt.Sprintf("open the issue %q", d.Title), identity("issue", d.Title, d.Body)
	if a.Kind == Pull {
		branch, err := t.branch()
		if err != nil {
			return tool.Action{}, err
		}
		if d.Head = branch.Name; t.Remotes.Own.Owner != t.Remotes.Base.Owner {
			d.Head = t.Remotes.Own.Owner + ":" + branch.Name
		}
		what, id = fmt.Sprintf("open the pull request %q from %s", d.Title, d.Head), identity("pr", d.Title, d.Head)
	}
	return tool.Action{
		Effect:   t.publishing(fmt.Sprintf("create %s %q", a.Kind, d.Title), what),
		Identity: id,
		Preview:  func() string { return what + "\n\n" + d.Body },
		Run:      run(func(ctx context.Context) (string, error) { return t.api.Create(ctx, d) }),
		Lookup: lookup(func(ctx context.Context, attempt ledger.Attempt) (string, error) {
			return t.api.FindCreated(ctx, attempt, d)
		}),
	}, nil
}

func (t *adapter) branch() (Branch, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return t.Current(ctx)
}

func (t *adapter) route(remote *url.URL) (*url.URL, error) {
	target, err := t.Site.Route(remote)
	if err != nil {
		return nil, err
	}
	return target, t.checkNetwork(target)
}

// push settles branch and commit here, so that what a person approves is what is
// sent, whatever a background job does to the branch meanwhile.
func (t *adapter) push(arguments) (tool.Action, error) {
	target, err := t.route(t.Remotes.Own.Push)
	if err != nil {
		return tool.Action{}, err
	}
	branch, err := t.branch()
	if err != nil {
		return tool.Action{}, err
	}
	what := fmt.Sprintf("push %s (%.12s) to %s", branch.Name, branch.Commit, Show(target))
	return tool.Action{
		Effect: tool.Effect{
			Summary: "push " + branch.Name, Remote: what, Opaque: true,
			Class: tool.Elevated, Why: "a push publishes commits",
		},
		Identity: identity("push", branch.Name),
		Preview:  func() string { return what },
		Run:      run(func(ctx context.Context) (string, error) { return t.Push(ctx, branch) }),
		Lookup:   lookup(func(ctx context.Context, _ ledger.Attempt) (string, error) { return t.FindPush(ctx, branch) }),
	}, nil
}

func (t *adapter) checkout(a arguments) (tool.Action, error) {
	source, err := t.route(t.Remotes.Base.Fetch)
	if err != nil {
		return tool.Action{}, err
	}
	e := tool.Effect{Summary: fmt.Sprintf("checkout #%d", a.Number), Opaque: true}
	if source.Scheme == "file" && !slices.ContainsFunc(t.Sandbox.Policy().Grants(), func(g policy.Grant) bool { return safefile.Within(source.Path, g.Path) }) {
		e.Class, e.Why = tool.Ask, "it reads the repository "+source.Path+", which is outside the grants"
	}
	return tool.Action{
		Effect: e,
		Run: run(func(ctx context.Context) (string, error) {
			head, err := t.api.Head(ctx, a.Number, t.Remotes.Own.FullName())
			if err != nil {
				return "", err
			}
			return t.CheckOut(ctx, a.Number, head)
		}),
	}, nil
}
