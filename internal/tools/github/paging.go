package github

import (
	"context"
	"net/http"
	"strings"
)

func nextLink(header string) string {
	for header != "" {
		_, rest, _ := strings.Cut(header, "<")
		target, rest, _ := strings.Cut(rest, ">")
		if params, _, _ := strings.Cut(rest, "<"); strings.Contains(params, `rel="next"`) {
			return target
		}
		header = rest
	}
	return ""
}

// collect follows a listing's links until it has at least limit items, and reports
// whether there are more. items picks them out of a page.
func collect[Page, Item any](ctx context.Context, c *Client, path string, limit int, items func(Page) []*Item) (all []*Item, more bool, err error) {
	for pages := 0; path != "" && len(all) < limit && pages < maxPages; pages++ {
		var page Page
		if path, err = c.do(ctx, http.MethodGet, path, nil, &page); err != nil {
			return all, false, err
		}
		for _, item := range items(page) {
			if item != nil {
				all = append(all, item)
			}
		}
	}
	return all, path != "", nil
}

// list is collect for pages that are plain arrays.
func list[Item any](ctx context.Context, c *Client, path string, limit int) ([]*Item, bool, error) {
	return collect(ctx, c, path, limit, func(page []*Item) []*Item { return page })
}
