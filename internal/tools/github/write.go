package github

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	gh "github.com/google/go-github/v93/github"
)

// A Draft is a new issue, or with Head a new pull request.
type Draft struct {
	Title, Body string
	// Head is a branch, or owner:branch in a fork. An empty Base is the
	// repository's default branch.
	Head, Base string
}

func commented(number int, m *gh.IssueComment) string {
	return fmt.Sprintf("Commented on #%d (comment %d). %s", number, m.GetID(), m.GetHTMLURL())
}

func opened(what string, number int, link string) string {
	return fmt.Sprintf("Opened %s #%d. %s", what, number, link)
}

// Comment comments on an issue or a pull request. As with Create, the error wraps
// ledger.ErrUnknown if that may have happened.
func (c *Client) Comment(ctx context.Context, number int, body string) (string, error) {
	var m gh.IssueComment
	err := c.post(ctx, c.path("/issues/%d/comments", number), gh.IssueCommentRequest{Body: body}, &m)
	return commented(number, &m), err
}

// Create opens an issue or a pull request.
func (c *Client) Create(ctx context.Context, d Draft) (string, error) {
	if d.Head == "" {
		var i gh.Issue
		err := c.post(ctx, c.path("/issues"), gh.CreateIssueRequest{Title: d.Title, Body: &d.Body}, &i)
		return opened("issue", i.GetNumber(), i.GetHTMLURL()), err
	}
	if d.Base == "" {
		var repo gh.Repository
		// If the repository cannot be seen, the next request says so.
		if err := c.get(ctx, c.path(""), &repo); err != nil && !notFound(err) {
			return "", err
		}
		d.Base = cmp.Or(repo.GetDefaultBranch(), "main")
	}
	var p gh.PullRequest
	err := c.post(ctx, c.path("/pulls"), gh.CreatePullRequest{Title: &d.Title, Body: &d.Body, Head: d.Head, Base: d.Base}, &p)
	if err != nil && strings.Contains(err.Error(), "head is invalid") {
		err = fmt.Errorf("%w; push the branch first", err)
	}
	return opened("pull request", p.GetNumber(), p.GetHTMLURL()), err
}
