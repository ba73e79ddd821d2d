package transcript

import (
	"os"
	"path/filepath"
	"strings"

	"belay/internal/llm"
	"belay/internal/safefile"
)

// FilesDir is the folder beside the log at path. It has the session's media, each
// file named by its digest, since a compaction would repeat them in the log.
func FilesDir(path string) string { return strings.TrimSuffix(path, ".jsonl") + ".files" }

// eachMedia calls f with each image or document in r.
func (r Record) eachMedia(f func(*llm.Part)) {
	each := func(media []llm.Part) {
		for i := range media {
			f(&media[i])
		}
	}
	if r.Result != nil {
		each(r.Result.Media)
	}
	for _, m := range append([]*llm.Message{r.Message, {Media: r.Media}}, r.Messages...) {
		if m == nil {
			continue
		}
		each(m.Media)
		for _, res := range m.Results {
			each(res.Media)
		}
	}
}

// storeMedia writes the media of r that is not stored yet.
func (t *Transcript) storeMedia(r Record) (err error) {
	r.eachMedia(func(p *llm.Part) {
		path := filepath.Join(FilesDir(t.path), filepath.Base(p.Digest))
		if _, missing := os.Stat(path); missing != nil && p.Data != nil && err == nil {
			err = safefile.WriteFile(path, p.Data, 0o600)
		}
	})
	return err
}

// mediaLoader returns what gives a part of the log at path its data. If the file is
// gone the part has none, and the model gets a note.
func mediaLoader(path string) func(*llm.Part) {
	loaded := map[string][]byte{}
	return func(p *llm.Part) {
		if loaded[p.Digest] == nil {
			loaded[p.Digest], _ = os.ReadFile(filepath.Join(FilesDir(path), filepath.Base(p.Digest)))
		}
		if data := loaded[p.Digest]; len(data) > 0 {
			p.Data = data
		}
	}
}
