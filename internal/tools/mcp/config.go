// Package mcp is belay's client for Model Context Protocol servers: their
// configuration, their processes and connections, signing in to them, and
// their tools, prompts and resources.
package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"belay/internal/config"
	"belay/internal/text"
)

const (
	maxServers = 64
	year       = 365 * 24 * 3600
)

// A Server is one entry of mcpServers, with its variables expanded.
type Server struct {
	Name string `json:"-"`
	// Err says why the server cannot be started.
	Err error `json:"-"`

	Type               string
	Command            string
	Args               []scalar
	Env                map[string]scalar
	Cwd                string
	URL                string
	Headers            map[string]scalar
	OAuth              OAuth
	Sandbox, Disabled  bool
	TimeoutMS          float64 `json:"timeout"`
	TimeoutSecs        seconds `json:"timeout_secs"`
	StartupTimeoutSecs seconds `json:"startup_timeout_secs"`

	secrets map[string]string // by the variable that each came from
}

const knownKeys = "type command args env cwd url headers oauth sandbox disabled timeout timeout_secs startup_timeout_secs description"

// A scalar is a string, for which people also write a bare number or boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"', 'n':
		return json.Unmarshal(data, (*string)(s))
	case '[', '{':
		return errors.New("each value in args, env and headers must be a string")
	}
	*s = scalar(data)
	return nil
}

// seconds is a timeout, which people also write as 30.0 or "30".
type seconds int

func (s *seconds) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	n, err := strconv.ParseFloat(strings.Trim(string(data), `" `), 64)
	if err != nil || n != math.Trunc(n) || n < 0 || n > year {
		return errors.New("timeout_secs and startup_timeout_secs take a whole number of seconds, up to a year")
	}
	*s = seconds(n)
	return nil
}

// Servers reads the MCP files, and returns the enabled servers by name. A
// project's entry replaces the user's of the same name. A file that cannot be
// read is returned as a server with its path as Name, and an Err.
func Servers(cfg *config.Config) (servers []Server, warnings []string) {
	byName := map[string]Server{}
	for _, file := range cfg.MCPFiles {
		entries, err := entriesOf(file)
		if err != nil {
			byName[file.Path] = Server{Name: file.Path, Err: err}
		}
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			s, unknown := readServer(entries[name], variables(&cfg.Paths))
			if file.Project && s.Command != "" {
				// It loads code that the model can edit. readServer has reported a value of another type.
				stated := struct{ Sandbox bool }{true}
				_ = json.Unmarshal(entries[name], &stated)
				s.Sandbox = stated.Sandbox
			}
			if s.Name = name; s.Err != nil {
				s.Err = fmt.Errorf("%s: %w", file.At(name), s.Err)
			}
			if 0 < s.TimeoutMS && s.TimeoutMS < 1000 && !s.Disabled {
				warnings = append(warnings, fmt.Sprintf(`%s: MCP server %q: ignoring "timeout", which is in milliseconds and under a second; for seconds, use "timeout_secs"`, file.At(name), name))
			}
			if byName[name] = s; len(unknown) > 0 && !s.Disabled {
				warnings = append(warnings, fmt.Sprintf("%s: MCP server %q: ignoring the unknown keys %.200q; the known ones are: %s", file.At(name), name, unknown, knownKeys))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if !byName[name].Disabled {
			servers = append(servers, byName[name])
		}
	}
	return servers, warnings
}

// variables looks up a ${NAME} in an entry.
func variables(p *config.Paths) func(string) string {
	return func(name string) string {
		if name == "CLAUDE_PROJECT_DIR" || name == "BELAY_PROJECT_DIR" {
			return p.Root
		}
		return p.Getenv(name)
	}
}

func entriesOf(file config.File) (map[string]json.RawMessage, error) {
	var doc struct {
		MCPServers map[string]json.RawMessage `json:"mcpServers"`
	}
	var keys map[string]json.RawMessage
	switch err := cmp.Or(text.DecodeJSON(file.Path, file.Text, &doc), json.Unmarshal([]byte(file.Text), &keys)); {
	case err != nil:
		return nil, err
	case doc.MCPServers == nil && len(keys) > 0 && keys["mcpServers"] == nil:
		return nil, fmt.Errorf(`%s: the servers belong in an object named "mcpServers"`, file.Path)
	case len(doc.MCPServers) > maxServers:
		return nil, fmt.Errorf("%s: more than %d servers", file.Path, maxServers)
	}
	return doc.MCPServers, nil
}

func readServer(entry json.RawMessage, getenv func(string) string) (s Server, unknown []string) {
	var keys map[string]json.RawMessage
	if json.Unmarshal(entry, &keys) != nil {
		return Server{Err: errors.New(`a server must be an object with "command" or "url"`)}, nil
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !slices.Contains(strings.Fields(knownKeys), strings.ToLower(key)) {
			unknown = append(unknown, key)
		}
	}
	err := json.Unmarshal(entry, &s)
	if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := map[string]string{"slice": "a list", "map": "an object", "struct": "an object", "bool": "true or false", "int": "a number", "float64": "a number"}
		err = fmt.Errorf("%q must be %s", strings.ToLower(kind.Field), cmp.Or(want[kind.Type.Kind().String()], "a string"))
	}
	if err == nil {
		err = s.expand(getenv)
	}
	if err == nil {
		err = s.validate()
	}
	if s.TimeoutSecs == 0 && s.TimeoutMS >= 1000 {
		s.TimeoutSecs = seconds(math.Ceil(min(s.TimeoutMS/1000, year)))
	}
	s.Err = err
	return s, unknown
}

func (s *Server) validate() error {
	switch s.Type = strings.ToLower(strings.TrimSpace(s.Type)); {
	case (s.Command == "") == (s.URL == ""):
		return errors.New(`give either "command" or "url"`)
	case s.Command != "" && s.Type != "" && s.Type != "stdio":
		return fmt.Errorf(`"type" is %.40q, but a server with a "command" is "stdio"`, s.Type)
	case s.Command != "":
		return nil
	case s.Sandbox:
		return errors.New(`"sandbox" confines a "command"; it cannot confine a "url"`)
	case !slices.Contains([]string{"", "http", "streamable-http", "streamable_http", "streamablehttp"}, s.Type):
		return fmt.Errorf(`"type" is %.40q; use the server's streamable HTTP endpoint, with "http"`, s.Type)
	}
	if u, err := url.Parse(s.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New(`"url" must be an http or https URL`)
	}
	return nil
}

func (s *Server) expand(getenv func(string) string) error {
	s.secrets = map[string]string{}
	var missing []string
	lookup := func(v config.Variable) string {
		value := getenv(v.Name)
		if value == "" && !v.Optional {
			missing = append(missing, v.Name)
		}
		if value != "" && !harmless(v.Name, value) {
			s.secrets[v.Name] = value
		}
		return cmp.Or(value, v.Fallback)
	}
	for _, field := range []*string{&s.Command, &s.Cwd, &s.URL, &s.OAuth.ClientID, &s.OAuth.ClientSecret} {
		*field = strings.TrimSpace(config.Expand(*field, lookup))
	}
	for i, arg := range s.Args {
		s.Args[i] = scalar(config.Expand(string(arg), lookup))
	}
	for _, table := range []map[string]scalar{s.Env, s.Headers} {
		for name, value := range table {
			table[name] = scalar(config.Expand(string(value), lookup))
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		return fmt.Errorf("%s is not set; set it, or give a default as in ${%s:-default}", strings.Join(slices.Compact(missing), ", "), missing[0])
	}
	return nil
}

// harmless picks out the values that are no secret, and whose redaction would
// garble what the model reads.
func harmless(name, value string) bool {
	if slices.Contains([]string{"PATH", "USER", "LOGNAME", "HOSTNAME", "LANG", "TERM", "TZ"}, name) {
		return true
	}
	_, err := os.Stat(value)
	return filepath.IsAbs(value) && err == nil
}

// signsIn reports whether the server's token, if it needs one, comes from a sign-in.
func (s *Server) signsIn() bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return false
		}
	}
	return s.URL != "" && s.Err == nil
}

// Secrets returns the values that came from variables, for the redactor.
func (s *Server) Secrets() []string { return slices.Collect(maps.Values(s.secrets)) }

// Given returns env and headers as NAME=value, so that the redactor can pick out
// the secrets that were written there literally.
func (s *Server) Given() []string {
	pairs := append(pairsOf(s.Env), "CLIENT_SECRET="+s.OAuth.ClientSecret)
	for name, value := range s.Headers {
		// "Bearer" is not part of the secret.
		pairs = append(pairs, strings.ReplaceAll(name, "-", "_")+"="+string(value[strings.LastIndexByte(string(value), ' ')+1:]))
	}
	return pairs
}

func pairsOf(table map[string]scalar) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		pairs = append(pairs, name+"="+string(table[name]))
	}
	return pairs
}

// hide puts variables' names back in place of their values, in a message that
// may quote the command line or the URL.
func (s *Server) hide(text string) string {
	names := slices.SortedFunc(maps.Keys(s.secrets), func(a, b string) int { return len(s.secrets[b]) - len(s.secrets[a]) })
	var pairs []string
	for _, name := range names {
		if value := s.secrets[name]; len(value) > 3 {
			pairs = append(pairs, value, "${"+name+"}", url.QueryEscape(value), "${"+name+"}")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
