package llm

import "testing"

func TestCost(t *testing.T) {
	p := &Price{Input: 2, Output: 10, CacheRead: 0.5, CacheWrite: 4, LongAbove: 4e6, Long: &Price{Input: 3, Output: 20}}
	for _, c := range []struct {
		price *Price
		usage Usage
		want  float64
		known bool
	}{
		{p, Usage{InputTokens: 4e6, CachedTokens: 2e6, CacheWriteTokens: 1e6, OutputTokens: 1e6}, 2 + 1 + 4 + 10, true},
		{p, Usage{InputTokens: 5e6, OutputTokens: 1e6}, 15 + 20, true},
		{p, Usage{}, 0, false},
		{&Price{}, Usage{}, 0, true},
		{nil, Usage{InputTokens: 1}, 0, false},
	} {
		if got, known := c.price.Cost(c.usage); got != c.want || known != c.known {
			t.Errorf("%+v: got %v, %v", c, got, known)
		}
	}
}
