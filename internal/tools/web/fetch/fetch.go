// Package fetch gets a web page as text that a model can read.
package fetch

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxRedirects = 5
	maxURL       = 8 << 10
	// maxBody bounds a body both as sent and after decompression.
	maxBody        = 5 << 20
	defaultTimeout = 20 * time.Second
)

// A Document is a response, as Markdown or plain text.
type Document struct {
	// URL is where the redirects ended.
	URL    *url.URL
	Status int
	Text   string
	// Cut is set when the body went on past the size limit.
	Cut bool
}

// A Fetcher gets documents. It sends no cookies and no credentials.
type Fetcher struct {
	// Transport guards the addresses; it must not decompress.
	Transport http.RoundTripper
	// Timeout bounds a whole fetch, 20 s by default.
	Timeout time.Duration
}

// Parse reads an http or https URL, and gives its host the one spelling that
// rules and the dialer both see: ASCII, lower case, no default port.
func Parse(raw string) (*url.URL, error) {
	if len(raw) > maxURL {
		return nil, fmt.Errorf("the URL is longer than %d bytes", maxURL)
	}
	u, err := url.Parse(strings.TrimSpace(raw))
	switch {
	case err != nil:
		return nil, fmt.Errorf("not a URL: %w", errors.Unwrap(err))
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("only http and https URLs can be fetched; give one that starts with https://")
	case u.User != nil:
		return nil, errors.New("a URL with a user name or password is not fetched; leave them out")
	}
	host := u.Hostname()
	if utf8.RuneCountInString(host) != len(host) || !utf8.ValidString(host) {
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return nil, fmt.Errorf("the URL's host is not valid: %w", err)
		}
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		host = addr.String()
	} else if host = strings.ToLower(strings.TrimRight(host, ".")); host == "" || strings.ContainsAny(host, ":%[]") {
		return nil, errors.New("the URL has no valid host")
	}
	standard := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	port, err := strconv.ParseUint(cmp.Or(u.Port(), standard), 10, 16)
	if err != nil {
		return nil, errors.New("the URL's port is out of range")
	}
	u.Host = strings.TrimSuffix(net.JoinHostPort(host, strconv.FormatUint(port, 10)), ":"+standard)
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	u.Fragment, u.RawFragment = "", ""
	return u, nil
}

// Fetch gets u. It follows a redirect only if follow returns nil for its target.
// Time spent in follow, where a person may be asked, is not counted.
func (f *Fetcher) Fetch(ctx context.Context, u *url.URL, follow func(*url.URL) error) (*Document, error) {
	limit := cmp.Or(f.Timeout, defaultTimeout)
	left := limit
	for redirects := 0; ; redirects++ {
		began := time.Now()
		hopCtx, cancel := context.WithTimeout(ctx, left)
		doc, location, err := f.get(hopCtx, u)
		late := hopCtx.Err() != nil && ctx.Err() == nil
		cancel()
		left -= time.Since(began)
		switch {
		case err != nil && late:
			return nil, fmt.Errorf("timed out: %s did not finish within %s", u.Host, limit)
		case err != nil || doc != nil:
			return doc, err
		case redirects == maxRedirects:
			return nil, fmt.Errorf("stopped after %d redirects; the next leads to %.200s", maxRedirects, location)
		}
		next, err := u.Parse(location)
		if err == nil {
			u, err = Parse(next.String())
		}
		if err != nil {
			return nil, fmt.Errorf("the redirect to %.200q was not followed: %w", location, err)
		}
		if err := follow(u); err != nil {
			return nil, err
		}
	}
}

// get makes one request, and returns a document or where a redirect leads.
func (f *Fetcher) get(ctx context.Context, u *url.URL) (_ *Document, location string, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, "", err
	}
	req.Header.Set("User-Agent", "belay (a coding agent)")
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5")
	req.Header.Set("Accept-Encoding", "gzip")
	resp, err := f.Transport.RoundTrip(req)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	if location := resp.Header.Get("Location"); resp.StatusCode/100 == 3 && location != "" {
		return nil, location, nil
	}
	doc := &Document{URL: u, Status: resp.StatusCode}
	body, err := readBody(resp)
	if err != nil {
		return nil, "", fmt.Errorf("reading from %s: %w", u.Host, err)
	}
	if doc.Cut = len(body) > maxBody; doc.Cut {
		body = body[:maxBody]
	}
	doc.Text, err = render(ctx, u, resp.Header.Get("Content-Type"), body)
	return doc, "", err
}

// readBody returns up to one byte more than maxBody.
func readBody(resp *http.Response) ([]byte, error) {
	var body io.Reader = resp.Body
	switch encoding := strings.ToLower(resp.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		// Compression adds a little to what it cannot shrink.
		zipped, err := gzip.NewReader(io.LimitReader(body, 2*maxBody))
		if errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		body = zipped
	default:
		return nil, fmt.Errorf("the body has the encoding %.40q, which was not asked for", encoding)
	}
	return io.ReadAll(io.LimitReader(body, maxBody+1))
}

// Pages splits text into pages of at most size bytes, at the end of a line where
// there is one in a page's second half. There is always a first page.
func Pages(text string, size int) (pages []string) {
	for len(text) > size {
		end := strings.LastIndexByte(text[:size], '\n') + 1
		if end <= size/2 {
			for end = size; end > size-utf8.UTFMax && !utf8.RuneStart(text[end]); {
				end--
			}
		}
		pages, text = append(pages, text[:end]), text[end:]
	}
	return append(pages, text)
}
