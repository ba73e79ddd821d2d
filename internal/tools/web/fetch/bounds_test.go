package fetch

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
)

func TestOnlyALongOpenBracketIsEscaped(t *testing.T) {
	long := strings.Repeat("a", maxLabel)
	got, err := convert(t.Context(), &url.URL{}, "<p>[short<p>["+long)
	if want := "[short\n\n\\[" + long; err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestParserStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := convert(ctx, &url.URL{}, "<p>a"); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func FuzzURL(f *testing.F) {
	f.Add(" HTTP://Bücher.test.:80/a b?c d#e")
	f.Add("https://[::FFFF:7f00:1]:0443")
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := Parse(raw)
		if err != nil || len(u.String()) > maxURL {
			return
		}
		// Rules see this host, and the request is made from the string.
		if again, err := url.Parse(u.String()); err == nil && (again.Host != u.Host || again.User != nil) {
			t.Errorf("%q has the host %q, but %q is fetched", raw, u.Host, again)
		}
	})
}
