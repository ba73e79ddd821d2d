package session

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"belay/internal/llm"
	"belay/internal/media"
	"belay/internal/policy"
	"belay/internal/safefile"
)

// maxMentions bounds the names of images that are looked up for one prompt.
const maxMentions = 20

// An album holds the person's images. A label such as "[image 1]" stands for each, and
// an image is sent with the message that has its label.
type album struct {
	mu     sync.Mutex
	images []llm.Part
	begun  bool // Options.Images have been sent
}

func label(index int) string { return fmt.Sprintf("[image %d]", index+1) }

func (a *album) add(image llm.Part) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.images = append(a.images, image)
	return label(len(a.images) - 1)
}

// labelled returns the images whose labels are in text.
func (a *album) labelled(text string) (images []llm.Part) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, image := range a.images {
		if strings.Contains(text, label(i)) {
			images = append(images, image)
		}
	}
	return images
}

// AddImage keeps an image, and returns the label that sends it with a prompt.
func (s *Session) AddImage(name string, data []byte) (string, error) {
	image, err := media.Image(name, data)
	if err != nil {
		return "", err
	}
	return s.album.add(image), nil
}

// labelImages returns a prompt as text alone: with a label for each of its images, and
// for each image file that its words name.
func (s *Session) labelImages(prompt []llm.Part) (parts []llm.Part) {
	all := slices.Clone(prompt)
	if !s.album.begun {
		all, s.album.begun = append(all, s.opts.Images...), true
	}
	for _, p := range prompt {
		if p.Name == "" && p.Data == nil {
			all = append(all, s.mentionedImages(p.Text)...)
		}
	}
	var sent []string
	for _, p := range all {
		var err error
		if p.Data != nil && p.Digest == "" {
			p, err = media.Image(p.Name, p.Data)
		}
		switch {
		case err != nil:
			s.warn(err.Error())
			parts = append(parts, llm.Part{Text: "[" + err.Error() + "]"})
		case p.Data == nil:
			parts = append(parts, p)
		case !slices.Contains(sent, p.Digest):
			sent = append(sent, p.Digest)
			parts = append(parts, llm.Part{Text: s.album.add(p) + " " + p.Text})
		}
	}
	return parts
}

func (s *Session) mentionedImages(words string) (images []llm.Part) {
	for _, spellings := range imagePaths(words) {
		for _, path := range spellings {
			data, err := s.readMentioned(path)
			if err == nil && media.IsImage(data) {
				images = append(images, llm.Part{Name: path, Data: data})
				break
			}
			if errors.Is(err, safefile.ErrTooLarge) || errors.Is(err, errNotSent) {
				s.warn(fmt.Sprintf("%s: %v", path, err))
				break
			}
		}
	}
	return images
}

// imagePaths returns, for each place where text has an image's extension, the paths that may
// end there, longest first. Terminals write a dropped file bare, quoted, escaped or as a URL.
func imagePaths(text string) (places [][]string) {
	const maxSpellings, maxPath = 12, 1024
	if !strings.Contains(text, ".") {
		return nil
	}
	escape := regexp.MustCompile(`'\\('|$)'|\\(.)`)
	for _, at := range regexp.MustCompile(`(?i)\.(png|jpe?g|gif|webp)\b`).FindAllStringIndex(text, maxMentions) {
		line := text[max(strings.LastIndexByte(text[:at[0]], '\n')+1, at[0]-maxPath):at[1]]
		var paths []string
		for i := len(line) - (at[1] - at[0]) - 1; i >= 0 && len(paths) < maxSpellings; i-- {
			if i > 0 && !strings.ContainsRune(" \t'\"`@(<[", rune(line[i-1])) {
				continue
			}
			path := escape.ReplaceAllString(line[i:], "$1$2")
			if u, err := url.Parse(path); err == nil && u.Scheme == "file" {
				path = u.Path
			}
			paths = append(paths, path)
		}
		slices.Reverse(paths)
		places = append(places, paths)
	}
	return places
}

var errNotSent = errors.New("it is outside the sandbox's grants, so it was not sent; use --image")

// readMentioned reads a file that the model could read. A person who is there may also
// drop any other, but a script's prompt may hold a stranger's words.
func (s *Session) readMentioned(name string) ([]byte, error) {
	files := s.toolkit.workspace
	p, err := files.ForRead(name)
	if err == nil && slices.ContainsFunc(p.Names(), s.gate.Rules.Hides) {
		return nil, fs.ErrPermission
	}
	data, err := files.ReadFile(name, media.MaxBytes)
	denial, denied := errors.AsType[*policy.Denial](err)
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		name = filepath.Join(s.cfg.Home, rest)
	}
	// A file in the host's /tmp does not exist for the model.
	if !filepath.IsAbs(name) || !errors.Is(err, fs.ErrNotExist) && (!denied || denial.Kind != policy.KindOutside) {
		return data, err
	}
	real, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	// The model may have made a link. macOS has its own, into /private.
	if s.opts.Person == nil || strings.TrimPrefix(real, "/private") != strings.TrimPrefix(filepath.Clean(name), "/private") || s.gate.Rules.Hides(real) {
		return nil, errNotSent
	}
	f, err := safefile.Open(real)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadAll(media.MaxBytes)
}
