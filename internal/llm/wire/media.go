package wire

import (
	"encoding/base64"
	"slices"

	"belay/internal/llm"
)

// documents is for the services that take a PDF. Most that copy Chat Completions do not.
var documents = Option{Only: slices.Concat([]Service{{API: "anthropic"}, {API: "responses"}}, openAI)}

// mediaPhrases are how a server that fails with a status of 500 blames media.
const mediaPhrases = "image|multimodal|multi-modal|mmproj|vision|pdf"

// Base64 returns a part's data as text.
func Base64(p llm.Part) string { return base64.StdEncoding.EncodeToString(p.Data) }

// DataURL returns a part's data as a URL.
func DataURL(p llm.Part) string { return "data:" + p.MediaType + ";base64," + Base64(p) }

// fitMedia puts text in the place of the media that this server does not take.
func (x *exchange) fitMedia(messages []*llm.Message) []*llm.Message {
	x.media = nil
	return llm.WithoutMedia(messages, func(p llm.Part) string {
		taken, known := x.verdicts.Load(p.Digest)
		switch {
		case !x.ep.Images:
			x.warnOnce("blind", "this model is not known to see images, so it gets text in their place; if it does, set images = true in its [[models]] entry")
			return "this model cannot see images"
		case p.Data == nil:
			return "its stored copy is gone"
		case p.MediaType == llm.PDF && !documents.Suits(x.ep, x.url.Hostname()), known && taken == false, slices.Contains(x.suspects, p.Digest):
			return "the server refused it"
		}
		x.media = append(x.media, p.Digest)
		return ""
	})
}

// suspectMedia leaves media out of the next attempt, and reports whether there was
// any: first what the server has never taken, and then the rest. Servers word this
// refusal in too many ways to list, so only the next attempt shows that it was the cause.
func (x *exchange) suspectMedia() bool {
	fresh := slices.DeleteFunc(slices.Clone(x.media), func(digest string) bool {
		_, known := x.verdicts.Load(digest)
		return known
	})
	if len(fresh) == 0 {
		fresh = x.media
	}
	x.suspects = append(x.suspects, fresh...)
	return len(fresh) > 0
}

// settleMedia remembers, after an attempt that succeeded, which media the server takes.
func (x *exchange) settleMedia() {
	for _, digest := range x.media {
		x.verdicts.Store(digest, true)
	}
	for _, digest := range x.suspects {
		x.verdicts.Store(digest, false)
		x.warnOnce("refused", "the server refused an image or a PDF, so the model gets text in its place")
	}
}

func (x *exchange) warnOnce(key, text string) {
	if x.obs.Warn == nil {
		return
	}
	if _, said := x.warned.LoadOrStore(key, true); !said {
		x.obs.Warn(text)
	}
}
