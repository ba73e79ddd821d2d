package redact

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"
)

// MaxFile is how much of a secret file is searched for values.
const MaxFile = 1 << 20

// AddFile learns the values in a secret file: dotenv, INI, YAML, JSON, netrc, pgpass, PEM or a bare token.
// A value under a harmless name (PORT, NODE_ENV) is learned only if it looks generated.
func (r *Redactor) AddFile(name string, data []byte) {
	data = bytes.TrimPrefix(data[:min(len(data), MaxFile)], []byte("\xef\xbb\xbf"))
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		data = bytes.ReplaceAll(data[2:], []byte{0}, nil) // UTF-16; tokens are ASCII
	}
	if r == nil || bytes.IndexByte(data, 0) >= 0 {
		return
	}
	var tree any
	if json.Unmarshal(data, &tree) == nil {
		r.addJSON("", tree)
		return
	}
	text := string(data)
	switch strings.ToLower(path.Base(name)) {
	case ".netrc", "_netrc":
		words := strings.Fields(text)
		for i := 1; i < len(words); i++ {
			if words[i-1] == "password" {
				r.Add(strings.Trim(words[i], `"`))
			}
		}
	case ".pgpass":
		for line := range strings.Lines(text) {
			if fields := strings.SplitN(line, ":", 5); len(fields) == 5 {
				r.Add(fields[4])
			}
		}
	default:
		r.addLines(text)
	}
}

func (r *Redactor) addJSON(name string, node any) {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			r.addJSON(key, child)
		}
	case []any:
		for _, child := range node {
			r.addJSON(name, child)
		}
	case string:
		r.addPair(name, node)
	}
}

func (r *Redactor) addLines(text string) {
	inBlock, private := false, false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		begins, ends := strings.Contains(line, "-----BEGIN "), strings.Contains(line, "-----END ")
		switch {
		case begins && !ends:
			inBlock, private = true, strings.Contains(line, "PRIVATE KEY")
		case ends && !begins:
			inBlock = false
		case inBlock:
			if private {
				r.Add(line)
			}
		default:
			r.addLine(line)
		}
	}
}

func (r *Redactor) addLine(line string) {
	_, credentials := StripURLs(line)
	r.Add(credentials...)
	comment := strings.HasPrefix(line, "#")
	name, value, ok := strings.Cut(line, "=")
	if before, after, isYAML := strings.Cut(line, ": "); isYAML && len(before) < len(name) {
		name, value, ok = before, after, true
	}
	if !ok || strings.Trim(value, "=") == "" && generated(name, 16) {
		if !comment && !strings.ContainsAny(line, " \t[") && !strings.HasSuffix(line, ":") && len(line) >= 12 {
			r.addNamed(line)
		}
		return
	}
	// A commented-out assignment often holds a key that still works; prose does not.
	if comment && strings.Contains(strings.Trim(name, "# \t"), " ") {
		return
	}
	r.addPair(name, unquote(strings.TrimSpace(value)))
}

func unquote(value string) string {
	if value != "" && strings.ContainsRune("\"'`", rune(value[0])) {
		for i := 1; i < len(value); i++ {
			if value[i] == value[0] && value[i-1] != '\\' {
				return value[1:i]
			}
		}
		return value[1:]
	}
	value, _, _ = strings.Cut(value, " #")
	return strings.TrimSpace(value)
}

func (r *Redactor) addPair(name, value string) {
	_, credentials := StripURLs(value)
	r.Add(credentials...)
	switch {
	case strings.Contains(value, "-----BEGIN "):
		if block := strings.ReplaceAll(value, `\n`, "\n"); block != value || strings.Contains(value, "\n") {
			r.addLines(block)
		} else {
			r.Add(value)
		}
	case SecretName(name):
		r.addNamed(value)
	case strings.Contains(value, "://"):
		if generated(value, 20) {
			r.Add(value)
		}
	case len(value) >= 12 && generated(value, 6) && !isPath(value):
		r.Add(value)
	}
}
