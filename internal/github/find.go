package github

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"belay/internal/ledger"
)

// A trace is something on GitHub that an earlier call may have made.
type trace struct {
	result, author string
	created        time.Time
}

func sameText(a, b string) bool {
	clean := func(s string) string { return strings.TrimSpace(strings.ReplaceAll(s, "\r\n", "\n")) }
	return clean(a) == clean(b)
}

// FindComment looks for the comment that an unsettled call made, and returns what
// Comment would have, or "" if there is none.
func (c *Client) FindComment(ctx context.Context, attempt ledger.Attempt, number int, body string) (string, error) {
	// A day's margin covers any difference between the clocks.
	since := url.QueryEscape(attempt.Since.Add(-24 * time.Hour).UTC().Format(time.RFC3339))
	comments, _, err := list[gh.IssueComment](ctx, c, c.path("/issues/%d/comments?per_page=100&since=%s", number, since), maxItems)
	var traces []trace
	for _, m := range comments {
		if sameText(m.GetBody(), body) {
			traces = append(traces, trace{commented(number, m), m.GetUser().GetLogin(), m.GetCreatedAt().Time})
		}
	}
	return c.own(ctx, attempt, traces), err
}

// FindCreated is FindComment for Create. It looks among the newest 300.
func (c *Client) FindCreated(ctx context.Context, attempt ledger.Attempt, d Draft) (string, error) {
	const query, newest = "?per_page=100&state=all&sort=created&direction=desc", 300
	var traces []trace
	if d.Head == "" {
		issues, _, err := list[gh.Issue](ctx, c, c.path("/issues%s", query), newest)
		for _, i := range issues {
			if !i.IsPullRequest() && sameText(i.GetTitle(), d.Title) && sameText(i.GetBody(), d.Body) {
				traces = append(traces, trace{opened("issue", i.GetNumber(), i.GetHTMLURL()), i.GetUser().GetLogin(), i.GetCreatedAt().Time})
			}
		}
		return c.own(ctx, attempt, traces), err
	}
	pulls, _, err := list[gh.PullRequest](ctx, c, c.path("/pulls%s", query), newest)
	branch := d.Head[strings.IndexByte(d.Head, ':')+1:]
	for _, p := range pulls {
		if p.GetHead().GetRef() == branch && sameText(p.GetTitle(), d.Title) {
			traces = append(traces, trace{opened("pull request", p.GetNumber(), p.GetHTMLURL()), p.GetUser().GetLogin(), p.GetCreatedAt().Time})
		}
	}
	return c.own(ctx, attempt, traces), err
}

// own picks the trace that is the attempt's: not older than it by the server's
// clock, not another person's, and not that of an identical call that finished.
func (c *Client) own(ctx context.Context, attempt ledger.Attempt, traces []trace) string {
	if len(traces) == 0 {
		return ""
	}
	var me gh.User
	_ = c.get(ctx, "user", &me) // an app's token has no user
	const rounding = 2 * time.Second
	earliest := attempt.Since.Add(time.Duration(c.skew.Load()) - rounding)
	for _, t := range traces {
		claimed := slices.ContainsFunc(attempt.Claimed, func(result string) bool { return strings.Contains(result, t.result) })
		if !claimed && !t.created.Before(earliest) && (me.GetLogin() == "" || t.author == me.GetLogin()) {
			return t.result
		}
	}
	return ""
}
