package secret

import (
	"encoding/json"
	"path"
	"strings"

	"belay/internal/safefile"
)

// AddFile learns the values in a secret file, in whatever encoding. Of Settings it learns only the credentials.
// Any other file may be dotenv, INI, YAML, JSON, netrc, pgpass, PEM or a bare token, and a value under a harmless
// name (PORT, NODE_ENV) is learned only if it looks generated.
func (r *Redactor) AddFile(name string, kind Kind, content []byte) {
	switch {
	case r == nil:
	case kind == Settings:
		r.Add(credentialsIn(content)...)
	default:
		for _, text := range decodings(content, IsDotenv(name)) {
			r.addText(name, text)
		}
	}
}

// ReadFile is AddFile for the file at path. What belay cannot read, it cannot redact.
func (r *Redactor) ReadFile(path, name string, kind Kind) {
	content, _ := safefile.ReadHeadFollow(path, MaxFile)
	r.AddFile(name, kind, content)
}

func (r *Redactor) addText(name, text string) {
	var tree any
	if json.Unmarshal([]byte(text), &tree) == nil {
		r.addJSON("", tree)
		return
	}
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

// addConnection learns the secrets in a connection string such as "Server=db;Pwd=x".
func (r *Redactor) addConnection(text string) {
	if !strings.Contains(text, ";") {
		return
	}
	for part := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(part, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		// Only the last word counts: "Authentication" and "SharedAccessKeyName" hold no secret.
		for _, end := range []string{"password", "pwd", "key", "secret", "token"} {
			if strings.HasSuffix(name, end) {
				r.addNamed(strings.Trim(value, ` "'{}`))
			}
		}
	}
}

func (r *Redactor) addPair(name, value string) {
	_, credentials := StripURLs(value)
	r.Add(credentials...)
	r.addConnection(value)
	switch {
	case strings.Contains(value, "-----BEGIN "):
		if block := strings.ReplaceAll(value, `\n`, "\n"); block != value || strings.Contains(value, "\n") {
			r.addLines(block)
		} else {
			r.Add(value)
		}
	case secretKey(name):
		r.addNamed(value)
	case strings.Contains(value, "://"):
		if generated(value, 20) {
			r.Add(value)
		}
	case len(value) >= 12 && generated(value, 6) && !isPath(value):
		r.Add(value)
	}
}
