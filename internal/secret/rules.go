package secret

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// A rule recognises one vendor's tokens. The rules are those of gitleaks. Its own detector is not used, since it
// compiles all of them at once, which takes longer than belay takes to start.
type rule struct {
	ID, Regex, Path string
	Keywords        []string // in lower case; a match holds one
	Entropy         float64  // bits a character that a token has at least
	SecretGroup     int

	compiled func() (*regexp.Regexp, error)
}

var rules = sync.OnceValue(func() []rule {
	var set struct{ Rules []rule }
	_ = toml.Unmarshal([]byte(gitleaks.DefaultConfig), &set) // a test loads the same text
	// The generic rule goes by names, as isCredential does. The others need a path or several lines.
	list := slices.DeleteFunc(set.Rules, func(r rule) bool { return r.ID == "generic-api-key" || r.ID == "private-key" || r.Path != "" })
	for i, r := range list {
		list[i].compiled = sync.OnceValues(func() (*regexp.Regexp, error) { return regexp.Compile(r.Regex) })
	}
	return list
})

// tokensIn returns where a line holds a token that a rule knows.
func tokensIn(line string) (found []span) {
	if !generated(line, 10) {
		return nil
	}
	lower := strings.ToLower(line)
	for _, r := range rules() {
		if !slices.ContainsFunc(r.Keywords, func(word string) bool { return strings.Contains(lower, word) }) {
			continue
		}
		pattern, err := r.compiled()
		if err != nil {
			continue
		}
		for _, match := range pattern.FindAllStringSubmatchIndex(line, -1) {
			group := r.SecretGroup
			if group == 0 && len(match) > 2 && match[3]-match[2] >= minLength {
				group = 1
			}
			start, end := match[2*group], match[2*group+1]
			// A bare run of 40 hexadecimal digits is nearly always a commit.
			if start >= 0 && entropy(line[start:end]) >= r.Entropy && distinctive(line[start:end]) && (end-start != 40 || r.ID != "sourcegraph-access-token") {
				found = append(found, span{start, end})
			}
		}
	}
	return found
}

// vendorPrefix returns the start of a token that only names its vendor, such as "sk_live_".
func vendorPrefix(value string) (prefix string) {
	if len(tokensIn(value)) == 0 {
		return ""
	}
	for _, r := range rules() {
		for _, word := range r.Keywords {
			if len(word) > len(prefix) && len(word) < len(value)/2 && strings.EqualFold(value[:len(word)], word) {
				prefix = value[:len(word)]
			}
		}
	}
	if next := value[len(prefix)]; prefix != "" && (next == '_' || next == '-') {
		return value[:len(prefix)+1]
	}
	return prefix
}

func entropy(s string) (bits float64) {
	var counts [256]float64
	for i := range len(s) {
		counts[s[i]]++
	}
	for _, n := range counts {
		if share := n / float64(len(s)); n > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
