package github

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"belay/internal/gate/ledger"
)

// A candidate is something on GitHub that an earlier call may have made.
type candidate struct {
	result, author string
	created        time.Time
}

func sameText(a, b string) bool {
	clean := func(s string) string { return strings.TrimSpace(strings.ReplaceAll(s, "\r\n", "\n")) }
	return clean(a) == clean(b)
}

// FindComment looks for the comment that a call with an unknown outcome made, and returns what
// Comment would have, or "" if there is none.
func (c *Client) FindComment(ctx context.Context, attempt ledger.Attempt, number int, body string) (string, error) {
	// A day's margin covers any difference between the clocks.
	since := url.QueryEscape(attempt.Since.Add(-24 * time.Hour).UTC().Format(time.RFC3339))
	comments, _, err := list[gh.IssueComment](ctx, c, c.path("/issues/%d/comments?per_page=100&since=%s", number, since), maxItems)
	var candidates []candidate
	for _, m := range comments {
		if sameText(m.GetBody(), body) {
			candidates = append(candidates, candidate{commented(number, m), m.GetUser().GetLogin(), m.GetCreatedAt().Time})
		}
	}
	return c.pick(ctx, attempt, candidates), err
}

// FindCreated is FindComment for Create. It looks among the newest 300.
func (c *Client) FindCreated(ctx context.Context, attempt ledger.Attempt, d Draft) (string, error) {
	const query, newest = "?per_page=100&state=all&sort=created&direction=desc", 300
	var candidates []candidate
	if d.Head == "" {
		issues, _, err := list[gh.Issue](ctx, c, c.path("/issues%s", query), newest)
		for _, i := range issues {
			if !i.IsPullRequest() && sameText(i.GetTitle(), d.Title) && sameText(i.GetBody(), d.Body) {
				candidates = append(candidates, candidate{opened("issue", i.GetNumber(), i.GetHTMLURL()), i.GetUser().GetLogin(), i.GetCreatedAt().Time})
			}
		}
		return c.pick(ctx, attempt, candidates), err
	}
	pulls, _, err := list[gh.PullRequest](ctx, c, c.path("/pulls%s", query), newest)
	branch := d.Head[strings.IndexByte(d.Head, ':')+1:]
	for _, p := range pulls {
		if p.GetHead().GetRef() == branch && sameText(p.GetTitle(), d.Title) {
			candidates = append(candidates, candidate{opened("pull request", p.GetNumber(), p.GetHTMLURL()), p.GetUser().GetLogin(), p.GetCreatedAt().Time})
		}
	}
	return c.pick(ctx, attempt, candidates), err
}

// pick returns the result of the candidate that the attempt made: one that is not older than the
// attempt by the server's clock, is not another person's, and belongs to no identical call that finished.
func (c *Client) pick(ctx context.Context, attempt ledger.Attempt, candidates []candidate) string {
	if len(candidates) == 0 {
		return ""
	}
	var me gh.User
	_ = c.get(ctx, "user", &me) // an app's token has no user
	const rounding = 2 * time.Second
	earliest := attempt.Since.Add(time.Duration(c.skew.Load()) - rounding)
	for _, m := range candidates {
		claimed := slices.ContainsFunc(attempt.Claimed, func(result string) bool { return strings.Contains(result, m.result) })
		if !claimed && !m.created.Before(earliest) && (me.GetLogin() == "" || m.author == me.GetLogin()) {
			return m.result
		}
	}
	return ""
}
