package secret

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const (
	// MaxFile is how much of a file is searched for secret values.
	MaxFile = 1 << 20
	// maxIgnoredFile is the size of the largest file that is read only because git ignores it.
	maxIgnoredFile = 256 << 10
	// keySearchSize leaves room for a chain of certificates before a private key.
	keySearchSize = 64 << 10
)

// NeedsContent reports whether the answer of IsSecret depends on the content.
func (k Kind) NeedsContent() bool { return k == KeyFile || k == Settings }

// IsSecret reports whether a file of this kind is secret when it has this content. The first MaxFile bytes are enough.
func (k Kind) IsSecret(content []byte) bool {
	switch k {
	case KeyFile:
		return HoldsPrivateKey(content)
	case Settings:
		return len(credentialsIn(content)) > 0
	default:
		return k != Ordinary
	}
}

// HoldsPrivateKey reports whether the start of a file holds a private key: PEM, OpenSSH, PGP, PuTTY or DER.
func HoldsPrivateKey(head []byte) bool {
	head = head[:min(len(head), keySearchSize)]
	for line := range strings.Lines(narrow(head)) {
		line = strings.TrimLeft(line, " \t")
		if strings.HasPrefix(line, "-----BEGIN ") && strings.Contains(line, "PRIVATE KEY") ||
			strings.HasPrefix(line, "PuTTY-User-Key-File-") {
			return true
		}
	}
	// In DER a private key is a sequence that starts with version 0 or 1; certificates and public keys do not.
	if len(head) < 32 || head[0] != 0x30 || head[1] > 0x82 {
		return false
	}
	body := head[2+max(0, int(head[1])-0x80):]
	return body[0] == 2 && body[1] == 1 && body[2] <= 1
}

// credentialsIn returns the credentials in a tool's settings file.
func credentialsIn(content []byte) (all []string) {
	for _, text := range decodings(content, true) {
		_, credentials := Scrub(text)
		all = append(all, credentials...)
	}
	return all
}

// decodings returns each text that content may stand for, with LF line ends. Nothing has to guess the encoding:
// a wrong decoding only yields values that occur nowhere. Binary data gives no text, unless the file is known to be text.
func decodings(content []byte, isText bool) []string {
	content = content[:min(len(content), MaxFile)]
	hasNUL := bytes.IndexByte(content, 0) >= 0
	texts := []string{narrow(content)}
	for _, e := range []encoding.Encoding{
		charmap.Windows1252, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		decoded, _ := e.NewDecoder().Bytes(content) // these replace what they cannot decode
		texts = append(texts, narrow(decoded))
	}
	return slices.DeleteFunc(slices.Compact(texts), func(text string) bool {
		binary := !isText && hasNUL && strings.ContainsFunc(text, func(c rune) bool { return c < '\t' })
		return binary || !strings.ContainsFunc(text, func(c rune) bool { return isLetter(c) || isDigit(c) })
	})
}

// narrow drops NULs and byte order marks. That leaves ASCII readable in UTF-16, in UTF-32, and in a file to which
// both PowerShell and a Unix shell have appended.
func narrow(content []byte) string {
	return strings.NewReplacer("\x00", "", "\ufeff", "\n", "\xff\xfe", "\n", "\xfe\xff", "\n", "\r\n", "\n", "\r", "\n").Replace(string(content))
}
