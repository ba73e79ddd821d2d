package files

import (
	"bytes"
	"encoding/binary"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxNeedles bounds a prefilter: each needle costs one pass over the text.
const maxNeedles = 8

// byFrequency lists the bytes that are common in source code, commonest first.
const byFrequency = " e\tt\nrasni0o,cl_d.upm)(fx/1=g\"h2bSTEAvy:RC-IN3{}4O6kLP8wDM5F*9'7;"

// A needle is text that a matching line must hold.
type needle struct {
	text []byte
	// rare is the index of the byte that is least likely to occur.
	rare int
}

func newNeedle(text string) needle {
	n := needle{text: []byte(text)}
	for i := range len(text) {
		if rarity(text[i]) > rarity(text[n.rare]) {
			n.rare = i
		}
	}
	return n
}

func rarity(c byte) int {
	if i := strings.IndexByte(byFrequency, c); i >= 0 {
		return i
	}
	return len(byFrequency)
}

// index returns where the needle first stands in b at or after from, or len(b).
func (n needle) index(b []byte, from int) int {
	c := n.text[n.rare]
	for at, misses := from, 0; at+len(n.text) <= len(b); at++ {
		i := bytes.IndexByte(b[at+n.rare:], c)
		if i < 0 {
			break
		}
		at += i
		if bytes.HasPrefix(b[at:], n.text) {
			return at
		}
		// The byte is not rare in this text.
		if misses++; misses > 16+(at-from)/16 {
			if i = bytes.Index(b[at:], n.text); i >= 0 {
				return at + i
			}
			break
		}
	}
	return len(b)
}

// required returns strings of which every match of re holds at least one, or
// nil if it finds none. With fold, they are to be sought in lowered text.
func required(re *syntax.Regexp, fold bool) []string {
	switch re.Op {
	case syntax.OpLiteral:
		if s := longestRun(re, fold); s != "" {
			return []string{s}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0], fold)
	case syntax.OpRepeat:
		if re.Min > 0 {
			return required(re.Sub[0], fold)
		}
	case syntax.OpConcat:
		var best []string
		for _, sub := range re.Sub {
			if set := required(sub, fold); worth(set) > worth(best) {
				best = set
			}
		}
		return best
	case syntax.OpAlternate:
		var all []string
		for _, sub := range re.Sub {
			set := required(sub, fold)
			if all = append(all, set...); set == nil || len(all) > maxNeedles {
				return nil
			}
		}
		return all
	}
	return nil
}

// longestRun returns the longest part of a literal that bytes can be compared
// with. U+FFFD also matches any stray byte, and only ASCII is lowered.
func longestRun(re *syntax.Regexp, fold bool) string {
	best := ""
	for run := range strings.FieldsFuncSeq(string(re.Rune), func(r rune) bool {
		return r == utf8.RuneError || re.Flags&syntax.FoldCase != 0 && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
	}) {
		if len(run) > len(best) {
			best = run
		}
	}
	if fold {
		return string(lower(nil, []byte(best)))
	}
	return best
}

// worth ranks a set of needles by its weakest member, and then by its size.
func worth(set []string) int {
	if len(set) == 0 {
		return 0
	}
	least := 1 << 30
	for _, s := range set {
		sum := 0
		for i := range len(s) {
			sum += 20 + rarity(s[i])
		}
		least = min(least, sum)
	}
	return least*maxNeedles - len(set)
}

func folds(re *syntax.Regexp) bool {
	if re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase != 0 {
		return true
	}
	for _, sub := range re.Sub {
		if folds(sub) {
			return true
		}
	}
	return false
}

// lower copies src into dst with ASCII letters lowered, eight bytes at a time.
func lower(dst, src []byte) []byte {
	if cap(dst) < len(src) {
		dst = make([]byte, len(src), max(len(src), 2*cap(dst)))
	}
	dst = dst[:len(src)]
	const ones = 0x0101010101010101
	i := 0
	for ; i+8 <= len(src); i += 8 {
		w := binary.LittleEndian.Uint64(src[i : i+8])
		low := w & (0x7f * ones)
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ w & (0x80 * ones)
		binary.LittleEndian.PutUint64(dst[i:i+8], w|upper>>2)
	}
	for ; i < len(src); i++ {
		if dst[i] = src[i]; 'A' <= src[i] && src[i] <= 'Z' {
			dst[i] += 'a' - 'A'
		}
	}
	return dst
}
