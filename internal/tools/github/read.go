package github

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"
)

// The kinds of thing that have a number.
const (
	Issue = "issue"
	Pull  = "pr"
)

const listPage = 250

// List returns one page, from 1, of the issues or the pull requests, or of both
// if kind is empty. state is "open", "closed" or "all".
func (c *Client) List(ctx context.Context, kind, state string, page int) (text string, more bool, err error) {
	query := "?per_page=100&state=" + url.QueryEscape(state)
	limit := min(page, maxItems/listPage) * listPage
	var lines []string
	if kind == Pull {
		var pulls []*gh.PullRequest
		pulls, more, err = list[gh.PullRequest](ctx, c, c.path("/pulls%s", query), limit)
		for _, p := range pulls {
			lines = append(lines, fmt.Sprintf("#%d %s (%s, %s, branch %s)", p.GetNumber(), p.GetTitle(), pullState(p), p.GetUser().GetLogin(), p.GetHead().GetRef()))
		}
	} else {
		var issues []*gh.Issue
		// The API lists pull requests among the issues.
		issues, more, err = collect(ctx, c, c.path("/issues%s", query), limit, func(page []*gh.Issue) []*gh.Issue {
			return slices.DeleteFunc(page, func(i *gh.Issue) bool { return i == nil || kind == Issue && i.IsPullRequest() })
		})
		for _, i := range issues {
			facts := []string{i.GetState(), i.GetUser().GetLogin()}
			if i.IsPullRequest() {
				facts = append(facts, "pull request")
			}
			for _, label := range i.Labels {
				facts = append(facts, label.GetName())
			}
			lines = append(lines, fmt.Sprintf("#%d %s (%s)", i.GetNumber(), i.GetTitle(), strings.Join(facts, ", ")))
		}
	}
	if page > maxItems/listPage {
		return "", false, cmp.Or(err, fmt.Errorf("only the first %d are listed", maxItems))
	}
	shown := lines[min((page-1)*listPage, len(lines)):min(limit, len(lines))]
	return cmp.Or(strings.Join(shown, "\n"), "(none)"), more || len(lines) > limit, err
}

func pullState(p *gh.PullRequest) string {
	switch {
	case p.GetMerged() || p.MergedAt != nil:
		return "merged"
	case p.GetDraft() && p.GetState() == "open":
		return "draft"
	}
	return p.GetState()
}

// View returns an issue or a pull request with its discussion. kind may be empty.
func (c *Client) View(ctx context.Context, kind string, number int) (string, error) {
	var v view
	if kind != Pull {
		var i gh.Issue
		err := c.get(ctx, c.path("/issues/%d", number), &i)
		if err != nil && (kind == Issue || !notFound(err)) {
			return "", err
		}
		if err == nil && !i.IsPullRequest() {
			v.head(fmt.Sprintf("Issue #%d: %s", number, i.GetTitle()), i.GetState(), i.GetUser(), i.Labels, i.GetHTMLURL())
			v.printf("\n%s\n", i.GetBody())
			c.comments(ctx, &v, number)
			return v.String(), nil
		}
	}
	var p gh.PullRequest
	if err := c.get(ctx, c.path("/pulls/%d", number), &p); err != nil {
		return "", err
	}
	v.head(fmt.Sprintf("Pull request #%d: %s", number, p.GetTitle()), pullState(&p), p.GetUser(), p.Labels, p.GetHTMLURL())
	v.printf("%s into %s; %d files, +%d -%d\n\n%s\n", cmp.Or(p.GetHead().GetLabel(), p.GetHead().GetRef()), p.GetBase().GetRef(),
		p.GetChangedFiles(), p.GetAdditions(), p.GetDeletions(), p.GetBody())
	c.checks(ctx, &v, p.GetHead().GetSHA())
	c.comments(ctx, &v, number)
	c.reviews(ctx, &v, number)
	return v.String(), nil
}

type view struct{ strings.Builder }

func (v *view) printf(format string, args ...any) { fmt.Fprintf(v, format, args...) }

func (v *view) head(title, state string, author *gh.User, labels []*gh.Label, link string) {
	v.printf("# %s\n%s, by %s", title, state, author.GetLogin())
	for _, label := range labels {
		v.printf(" [%s]", label.GetName())
	}
	v.printf("\n%s\n", link)
}

// section starts a part of the view. If that part cannot be read, the view says so
// and goes on: a token may see a pull request and not its checks.
func (v *view) section(name string, n int, more bool, err error) {
	switch {
	case err != nil && !notFound(err):
		v.printf("\n## %s (incomplete: %v)\n", name, err)
	case more:
		v.printf("\n## %s (the first %d)\n", name, n)
	case n > 0:
		v.printf("\n## %s\n", name)
	}
}

func (c *Client) comments(ctx context.Context, v *view, number int) {
	comments, more, err := list[gh.IssueComment](ctx, c, c.path("/issues/%d/comments?per_page=100", number), maxItems)
	v.section("Comments", len(comments), more, err)
	for _, m := range comments {
		v.printf("\n%s, %s:\n%s\n", m.GetUser().GetLogin(), m.GetCreatedAt().Format("2006-01-02"), m.GetBody())
	}
}

func (c *Client) reviews(ctx context.Context, v *view, number int) {
	reviews, more, err := list[gh.PullRequestReview](ctx, c, c.path("/pulls/%d/reviews?per_page=100", number), maxItems)
	v.section("Reviews", len(reviews), more, err)
	for _, r := range reviews {
		v.printf("\n%s, %s:\n%s\n", r.GetUser().GetLogin(), strings.ToLower(r.GetState()), r.GetBody())
	}
	comments, more, err := list[gh.PullRequestComment](ctx, c, c.path("/pulls/%d/comments?per_page=100", number), maxItems)
	v.section("Comments on the code", len(comments), more, err)
	for _, m := range comments {
		v.printf("\n%s, at %s:%d:\n%s\n", m.GetUser().GetLogin(), m.GetPath(), cmp.Or(m.GetLine(), m.GetOriginalLine()), m.GetBody())
	}
}

// checks lists both check runs and the older commit statuses.
func (c *Client) checks(ctx context.Context, v *view, sha string) {
	commit := c.path("/commits/%s", url.PathEscape(sha))
	runs, more, err := collect(ctx, c, commit+"/check-runs?per_page=100", maxItems,
		func(page gh.ListCheckRunsResults) []*gh.CheckRun { return page.CheckRuns })
	v.section("Checks", len(runs), more, err)
	for _, r := range runs {
		v.check(r.GetName(), cmp.Or(r.GetConclusion(), r.GetStatus()), r.GetOutput().GetTitle(), r.GetHTMLURL())
	}
	statuses, more, err := collect(ctx, c, commit+"/status?per_page=100", maxItems,
		func(page gh.CombinedStatus) []*gh.RepoStatus { return page.Statuses })
	v.section("Statuses", len(statuses), more, err)
	for _, s := range statuses {
		v.check(s.GetContext(), s.GetState(), s.GetDescription(), s.GetTargetURL())
	}
}

func (v *view) check(name, state, detail, link string) {
	if state == "success" {
		detail, link = "", ""
	}
	v.printf("- %s\n", strings.Join(strings.Fields(name+": "+state+" "+detail+" "+link), " "))
}

// A Head is the branch of a pull request.
type Head struct {
	Branch string
	// Fork is set when the branch is in a repository other than ownRepo.
	Fork bool
}

// Head returns the branch of a pull request.
func (c *Client) Head(ctx context.Context, number int, ownRepo string) (Head, error) {
	var p gh.PullRequest
	err := c.get(ctx, c.path("/pulls/%d", number), &p)
	// A head with no repository is in a fork that has been deleted.
	from := p.GetHead().GetRepo().GetFullName()
	return Head{Branch: p.GetHead().GetRef(), Fork: !strings.EqualFold(from, ownRepo) && (from != "" || p.GetBase().GetRepo() != nil)}, err
}
