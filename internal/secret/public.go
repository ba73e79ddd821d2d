package secret

import (
	"slices"
	"strings"

	"belay/internal/text"
)

// valuesOf returns what is redacted because of f.
func valuesOf(f File, content []byte) []string {
	var r Redactor
	if f.Kind != Found || IsDotenv(f.Origin) {
		r.AddFile(f.Origin, f.Kind, content)
	}
	if f.Kind == Found {
		source := text.FromBytes(content)
		for _, c := range credentialsOf(f.Origin, source) {
			r.Add(c.linesOf(source)...)
		}
	}
	return r.values
}

// learn gives the redactor the values in f, once for each content. It sets f.Public if that is known.
func (t *Tracker) learn(f *File, content []byte) {
	public, known := t.public[f.digest]
	if f.Public = public; t.learned[f.digest] {
		return
	}
	values := valuesOf(*f, content)
	t.o.Redactor.hold(values, 1)
	if f.digest == "" {
		return
	}
	t.learned[f.digest] = true
	if known {
		t.o.Redactor.hold(among(values, public), -1)
		return
	}
	q := question{values: values, texts: slices.Clone(values)}
	source, found := withheldIn(*f, content)
	for _, w := range found {
		// A short value occurs anywhere by chance, so only its whole line counts.
		if value := source[w.start:w.end]; !w.drop && distinctive(value) {
			q.texts = append(q.texts, value)
		} else if !w.drop {
			q.texts = append(q.texts, lineAround(source, w.span))
		}
	}
	q.texts = slices.DeleteFunc(q.texts, func(s string) bool { return s == "" || strings.ContainsAny(s, "\r\n\x00") })
	if len(q.texts) > 0 {
		t.questions[f.digest] = q
	}
}

// A question is what has yet to be looked for in the person's commits on behalf of one content.
type question struct{ values, texts []string }

// Unchecked returns the texts of f to look for in the committed files that are no secret. It is asked once for each
// content, before any command has seen it, so that no command can make a value public by committing it.
func (t *Tracker) Unchecked(f File) []string { return t.questions[f.digest].texts }

// Checked answers Unchecked for some files, with the texts that were found. Those are no longer withheld or redacted.
func (t *Tracker) Checked(files []File, found []string) {
	for _, f := range files {
		if q, open := t.questions[f.digest]; open {
			delete(t.questions, f.digest)
			t.public[f.digest], t.unsaved = among(q.texts, found), true
			t.o.Redactor.hold(among(q.values, t.public[f.digest]), -1)
		}
	}
	for path, f := range t.files {
		f.Public = t.public[f.digest]
		t.files[path] = f
	}
	for _, f := range files {
		if f.Kind == Found && len(t.public[f.digest]) > 0 {
			t.reexamine(f.Path)
		}
	}
}

// onlyPublic reports whether f is a program that only public values make secret, as a build's copy of a source
// file with an example in it.
func (t *Tracker) onlyPublic(f File, content []byte) bool {
	public := t.public[f.digest]
	if f.Kind != Found || isSettings(f.Origin) || len(public) == 0 {
		return false
	}
	source := text.FromBytes(content)
	return !slices.ContainsFunc(credentialsOf(f.Origin, source), func(c finding) bool {
		return len(among([]string{source[c.start:c.end]}, public)) == 0
	})
}

// among returns the texts that are, or are part of, one that was found.
func among(texts, found []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(s string) bool {
		return !slices.ContainsFunc(found, func(longer string) bool { return strings.Contains(longer, s) })
	})
}
