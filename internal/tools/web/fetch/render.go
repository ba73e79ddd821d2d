package fetch

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"belay/internal/text"
)

// render turns a body into text: HTML into Markdown, other text as it is.
func render(ctx context.Context, u *url.URL, contentType string, body []byte) (string, error) {
	kind := mediaType(contentType)
	sniffed := mediaType(http.DetectContentType(body))
	if kind == "" || kind == "application/octet-stream" {
		kind = sniffed
	}
	text := decode(body, contentType)
	switch {
	case kind == "text/html" || kind == "application/xhtml+xml":
		markdown, err := toMarkdown(ctx, u, text)
		return visible(markdown), err
	case strings.Contains(text, "\x00"), !strings.HasPrefix(kind, "text/") && !strings.HasPrefix(sniffed, "text/"):
		return "", fmt.Errorf("the response is %.80s, not text; download it with Bash if it is needed", kind)
	}
	return visible(text), nil
}

func mediaType(contentType string) string {
	kind, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// decode follows the byte order mark, the header and then a <meta>. The library takes
// an undeclared page that begins in ASCII for windows-1252; the "é" makes that UTF-8.
func decode(body []byte, contentType string) string {
	encoding, _, _ := charset.DetermineEncoding([]byte(text.Head(string(body), 1020)+"é "), contentType)
	decoded, _ := encoding.NewDecoder().Bytes(body) // what it cannot decode it replaces
	return text.Valid(string(decoded))
}

// visible drops the characters that a model reads and a person cannot see. The
// joiners stay, since Persian, Indic scripts and emoji need them.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == 0x200b, r == 0xfeff, 0x2060 <= r && r <= 0x2069, 0x202a <= r && r <= 0x202e, 0xe0000 <= r && r <= 0xe0fff:
			return -1
		}
		return r
	}, text)
}

func toMarkdown(ctx context.Context, u *url.URL, text string) (string, error) {
	type result struct {
		markdown string
		err      error
	}
	// The converter cannot be interrupted, and the page is a
	// stranger's: it must not hold up the turn, or end it with a panic.
	done := make(chan result, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- result{err: fmt.Errorf("%v", cause)}
			}
		}()
		markdown, err := convert(ctx, u, text)
		done <- result{markdown, err}
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case r := <-done:
		if r.err != nil {
			return "", fmt.Errorf("the page's HTML cannot be read: %w", r.err)
		}
		return r.markdown, nil
	}
}

func convert(ctx context.Context, u *url.URL, text string) (string, error) {
	if err := countAttributes(text); err != nil {
		return "", err
	}
	root, err := html.Parse(interruptible{ctx.Err, strings.NewReader(text)})
	if err != nil {
		return "", err
	}
	p := survey(root, u)
	p.clean(root, 0)
	conv := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(commonmark.WithListEndComment(false)),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
		),
	))
	conv.Register.UnEscaper(escapeOpenBracket, converter.PriorityEarly)
	out, err := conv.ConvertNode(root)
	markdown := string(out)
	if p.title != "" && !strings.HasPrefix(markdown, "# "+p.title) {
		markdown = "Title: " + p.title + "\n\n" + markdown
	}
	return markdown, err
}
