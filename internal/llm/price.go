package llm

import "fmt"

// A Price is what a model costs, in dollars for a million tokens.
type Price struct {
	Input      float64 `toml:"input" json:"input"`
	Output     float64 `toml:"output" json:"output"`
	CacheRead  float64 `toml:"cache_read" json:"cache_read"`
	CacheWrite float64 `toml:"cache_write" json:"cache_write"`
	// Long, if set, is the price of a whole request whose input has more than
	// LongAbove tokens.
	Long      *Price `json:"long,omitempty"`
	LongAbove int    `json:"long_above,omitempty"`
}

// Dollars words an amount, with more digits below a dime.
func Dollars(amount float64) string {
	if amount > 0 && amount < 0.1 {
		return fmt.Sprintf("$%.4f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// Cost returns the dollars that one reply cost. That is not known for a nil
// Price, nor when a server that charges did not count the tokens.
func (p *Price) Cost(u Usage) (dollars float64, known bool) {
	switch {
	case p == nil, u == Usage{} && *p != Price{}:
		return 0, false
	case p.Long != nil && u.InputTokens > p.LongAbove:
		p = p.Long
	}
	fresh := max(0, u.InputTokens-u.CachedTokens-u.CacheWriteTokens)
	return (float64(fresh)*p.Input + float64(u.CachedTokens)*p.CacheRead +
		float64(u.CacheWriteTokens)*p.CacheWrite + float64(u.OutputTokens)*p.Output) / 1e6, true
}
