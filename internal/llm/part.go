package llm

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// PDF is the one media type that is not an image's.
const PDF = "application/pdf"

// A Part is one piece of a prompt or of a tool's result: words, an attached text,
// or media such as an image. The JSON form of media is part of the session format.
type Part struct {
	// Name says what an attachment is, as in "stdin" or "shot.png". Words have none.
	Name string `json:"name"`
	// Text, for an image, describes it, and for a PDF is what can be read in its place.
	Text string `json:"text,omitempty"`
	// MediaType and Data are set for media.
	MediaType string `json:"media_type"`
	Data      []byte `json:"-"`
	// Digest, the SHA-256 of Data, and Tokens, an estimate, are set once media has been checked.
	Digest string `json:"sha256"`
	Tokens int    `json:"tokens"`
}

// NewMedia returns the part for media that has been checked and is fit to send.
func NewMedia(name, mediaType string, data []byte, text string, tokens int) Part {
	sum := sha256.Sum256(data)
	return Part{Name: name, Text: text, MediaType: mediaType, Data: data, Digest: hex.EncodeToString(sum[:]), Tokens: tokens}
}

// PartsText returns parts as the model reads them. Media is only named.
func PartsText(parts []Part) string {
	texts := make([]string, len(parts))
	for i, p := range parts {
		switch {
		case p.Data != nil:
			texts[i] = fmt.Sprintf("[%s left out: %s, %d bytes]", p.Name, p.MediaType, len(p.Data))
		case p.Name != "":
			texts[i] = fmt.Sprintf("<%s>\n%s\n</%[1]s>", p.Name, strings.TrimRight(p.Text, "\n"))
		default:
			texts[i] = p.Text
		}
	}
	return strings.Join(texts, "\n\n")
}

// AllMedia returns the media of m and of its results.
func (m *Message) AllMedia() []Part {
	all := slices.Clip(m.Media)
	for _, r := range m.Results {
		all = append(all, r.Media...)
	}
	return all
}

// WithoutMedia returns messages with text in place of each part for which why gives
// a reason: a PDF's own text, or a note with that reason.
func WithoutMedia(messages []*Message, why func(Part) string) []*Message {
	strip := func(text string, media []Part) (_ string, kept []Part) {
		for _, p := range media {
			switch reason := why(p); {
			case reason == "":
				kept = append(kept, p)
			case p.MediaType == PDF:
				text += "\n" + p.Text
			default:
				text += "\n[" + p.Name + " is left out: " + reason + ".]"
			}
		}
		return text, kept
	}
	messages = slices.Clone(messages)
	for i, m := range messages {
		if len(m.AllMedia()) == 0 {
			continue
		}
		plain := *m
		plain.Text, plain.Media = strip(m.Text, m.Media)
		plain.Results = slices.Clone(m.Results)
		for j, r := range m.Results {
			plain.Results[j].Text, plain.Results[j].Media = strip(r.Text, r.Media)
		}
		messages[i] = &plain
	}
	return messages
}
