package secret

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
)

// A Pair is a secret value, and the dummy that commands get for it.
type Pair struct{ Dummy, Real string }

// Dummies makes a session's dummies. Equal values get the same dummy, and different ones never do. A dummy depends
// only on its value's name and shape, so it gives nothing away, and is as a rule the same in the next session.
// The zero value is ready, and safe for concurrent use.
type Dummies struct {
	mu     sync.Mutex
	byReal map[string]string
	taken  map[string]bool
	byName map[string][]Pair
}

// For returns the dummy for the value of name.
func (d *Dummies) For(name, value string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byReal == nil {
		d.byReal, d.taken, d.byName = map[string]string{}, map[string]bool{}, map[string][]Pair{}
	}
	for try := 0; d.byReal[value] == ""; try++ {
		seed := sha256.Sum256(fmt.Append(nil, name, " ", len(d.byName[name]), " ", try))
		if dummy := shapedLike(value, try/8, rand.New(rand.NewChaCha8(seed))); !d.taken[dummy] && dummy != value {
			d.byReal[value], d.taken[dummy] = dummy, true
		}
	}
	pair := Pair{d.byReal[value], value}
	if !slices.Contains(d.byName[name], pair) {
		d.byName[name] = append(d.byName[name], pair)
	}
	return pair.Dummy
}

// Named returns the dummies that were given out under a name, oldest first.
func (d *Dummies) Named(name string) []Pair {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.byName[name])
}

// shapedLike returns a value that passes the checks which programs make of this one: its length, and whether it
// is a number, hexadecimal, a UUID, base64 or a vendor's token. It is longer by extra if that shape has run out.
func shapedLike(value string, extra int, random *rand.Rand) string {
	const digits, hex = "123456789", "0123456789abcdef"
	alphabet, prefix := "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789", vendorPrefix(value)
	if strings.HasPrefix(value, "base64:") {
		prefix = "base64:"
	}
	body := strings.TrimRight(value[len(prefix):], "=")
	padding := value[len(prefix)+len(body):]
	only := func(set string) bool { return strings.Trim(strings.ToLower(body), set) == "" }
	uuid := len(body) == 36 && strings.Count(body, "-") == 4 && only(hex+"-")
	dummy := make([]byte, len(body)+extra)
	label := ""
	switch {
	case only("0" + digits):
		alphabet = digits
	case uuid, only(hex) && len(body) >= 16:
		alphabet = hex
	default:
		label, dummy = "dummy", make([]byte, max(len(dummy), 12))
	}
	for i := range dummy {
		dummy[i] = alphabet[random.IntN(len(alphabet))]
		if i < len(body) && (uuid && body[i] == '-' || body[i] == '.' && len(body) >= 40) {
			dummy[i] = body[i]
		}
	}
	copy(dummy, label)
	if uuid {
		dummy[14], dummy[19] = '4', '8' // its version and variant
	} else if padding != "" && label != "" {
		dummy[len(dummy)-1] = 'A' // strict decoders want the spare bits clear
	}
	return prefix + string(dummy) + padding
}
