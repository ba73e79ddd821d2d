package pack

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/theory/jsonpath"
)

// A Check is one of the pointer types below.
type Check interface{ isCheck() }

type check struct{}

func (check) isCheck() {}

// An Event check passes once an event like this one is in the progress log.
type Event struct {
	check
	Event                                          string
	Tool, Source, Server, Name, Path, Reason, Text *Text
	// Count tests how many events match the rest.
	ExitCode, Count, Tasks                                             *Number
	Success, Approved, Resumed, Headless, ExtensionLoaded, SizeReduced *bool
	MinAssistantTurns                                                  int
	// After names a quest, and AfterEvent may choose one of its events.
	After, AfterEvent string
	SameSession       bool
}

// A FileExists check passes while there is a file or a directory at Path.
type FileExists struct {
	check
	Path string
}

// A Document check tests the values that Query selects from File.
type Document struct {
	check
	Format, File string // "json", "yaml" or "toml"
	Path         string // Query as it was written
	Query        *jsonpath.Path
	// Assert is "exists", "missing", "non_empty", "equals" or "contains" (Value),
	// or "matches" (Regex).
	Assert string
	Value  any
	Regex  *regexp.Regexp
}

// A Command check runs Shell with bash, or else Argv.
type Command struct {
	check
	Shell          string
	Argv           []string
	ExitCode       *Number
	Stdout, Stderr *Text
	Timeout        time.Duration
}

// A Git check tests the repository at Repo.
type Git struct {
	check
	Repo, Branch, Restored string
	Commits                *Number
	Clean, Dirty           *bool
	Diff                   *Text
}

// A Handshake check starts one of the learner's own MCP servers.
type Handshake struct {
	check
	Server  *Text
	Timeout time.Duration
}

// A Skill check passes while Path is a valid skill; with Discovery, one that belay loads.
type Skill struct {
	check
	Path      string
	Discovery bool
}

// A Confirm check passes once the learner has given the expected answer.
type Confirm struct {
	check
	ID, Prompt, Expected string
}

// CheckTypes lists the values of a check's type.
func CheckTypes() []string {
	return strings.Fields("event file_exists json_path yaml_path toml_path command git mcp_handshake skill_valid confirm")
}

// Events lists the events that a check can match.
func Events() []string {
	return strings.Fields(`session_start turn_start context assistant tool_call tool_result tool_approval_requested
		tool_approval_resolved todos hook command agent_end`)
}

func readCheck(f *fields) (c Check) {
	switch kind := f.text("type"); kind {
	case "event":
		c = readEvent(f)
	case "file_exists":
		c = &FileExists{Path: f.need("path").path("path")}
	case "json_path", "yaml_path", "toml_path":
		c = readDocument(f, strings.TrimSuffix(kind, "_path"))
	case "command":
		c = readCommand(f)
	case "git":
		c = readGit(f)
	case "mcp_handshake":
		c = &Handshake{Server: f.need("server").textTest("server", equal), Timeout: f.timeout()}
	case "skill_valid":
		c = &Skill{Path: f.need("path").path("path"), Discovery: *cmp.Or(f.flag("discovery"), new(false))}
	case "confirm":
		c = &Confirm{ID: f.text("id"), Prompt: f.text("prompt"), Expected: cmp.Or(f.text("expected"), "true")}
	default:
		f.fault("type", "unknown check type %.40q; the valid ones are %s", kind, strings.Join(CheckTypes(), ", "))
		return nil
	}
	f.done()
	return c
}

func (f *fields) timeout() time.Duration {
	const usual, longest = 30_000, 3_600_000
	return time.Duration(cmp.Or(f.whole("timeout_ms", 0, longest), usual)) * time.Millisecond
}

func readEvent(f *fields) *Event {
	e := &Event{}
	if m := f.need("match").child("match"); m != nil {
		if e.Event = m.need("event").text("event"); e.Event != "" && !slices.Contains(Events(), e.Event) {
			m.warn("event", "belay has no event %q, so this check cannot pass; it has %s", e.Event, strings.Join(Events(), ", "))
		}
		e.Tool, e.Source, e.Server = m.textTest("tool", strings.EqualFold), m.textTest("source", equal), m.textTest("server", equal)
		e.Name, e.Path, e.Reason = m.textTest("name", equal), m.textTest("path", equal), m.textTest("reason", equal)
		e.Text = m.textTest("text", equal)
		e.ExitCode, e.Count, e.Tasks = m.numberTest("exit_code"), m.numberTest("count"), m.numberTest("tasks.length")
		if tasks := m.child("tasks"); tasks != nil {
			e.Tasks = tasks.need("length").numberTest("length")
			tasks.done()
		}
		e.Success, e.Approved, e.Resumed = m.flag("success"), m.flag("approved"), m.flag("resumed")
		e.Headless, e.ExtensionLoaded, e.SizeReduced = m.flag("headless"), m.flag("extension_loaded"), m.flag("size_reduced")
		e.MinAssistantTurns = m.whole("min_assistant_turns", 0, maxNumber)
		m.done()
	}
	if f.isMapping("after") {
		after := f.child("after")
		e.After, e.AfterEvent = after.need("ref").text("ref"), after.text("event")
		after.done()
	} else {
		e.After = f.text("after")
	}
	e.SameSession = *cmp.Or(f.flag("sameSession"), new(false))
	return e
}

func readDocument(f *fields, format string) *Document {
	d := &Document{Format: format, File: f.need("file").path("file")}
	if query := f.need("path").text("path"); len(query) > maxQuery {
		f.fault("path", "is over %d bytes; shorten it", maxQuery)
	} else if query != "" {
		var err error
		d.Path = query
		if d.Query, err = jsonpath.Parse(query); err != nil {
			// RFC 9535 has no $.a-b, which older dialects have and people write.
			bracketed := regexp.MustCompile(`\.(\w+(?:-\w+)+)`).ReplaceAllString(query, `['$1']`)
			if d.Query, _ = jsonpath.Parse(bracketed); d.Query == nil {
				f.fault("path", `is not a valid JSONPath, such as "$.models[0].name": %v`, err)
			}
		}
	}
	const forms = "must be exists, missing or non_empty, or a mapping with one of equals, contains, matches"
	if !f.isMapping("assert") {
		if d.Assert, _ = scalar(f.get("assert")); !slices.Contains([]string{"exists", "missing", "non_empty"}, d.Assert) {
			f.fault("assert", forms)
		}
		return d
	}
	a := f.child("assert")
	for d.Assert, d.Value = range a.values { // the one entry, if it is valid
	}
	switch {
	case len(a.values) != 1:
		f.fault("assert", forms)
	case d.Assert == "matches":
		d.Regex = a.need("matches").regex("matches")
	case d.Assert == "equals" || d.Assert == "contains":
	case d.Value != true || !slices.Contains([]string{"exists", "missing", "non_empty"}, d.Assert):
		f.fault("assert", forms)
	}
	return d
}

func readCommand(f *fields) *Command {
	c := &Command{}
	if _, list := f.get("command").([]any); !list {
		c.Shell = f.need("command").text("command")
	} else if c.Argv = f.words("command"); len(c.Argv) == 0 || c.Argv[0] == "" {
		f.fault("command", "must start with a program")
	}
	c.ExitCode = cmp.Or(f.numberTest("exit_code"), &Number{})
	c.Stdout, c.Stderr, c.Timeout = f.textTest("stdout", equal), f.textTest("stderr", equal), f.timeout()
	return c
}

func readGit(f *fields) *Git {
	g := &Git{
		Repo: f.path("repo"), Commits: f.numberTest("commit_count"), Clean: f.flag("clean_tree"), Dirty: f.flag("dirty"),
		Branch: f.text("branch_exists"), Diff: f.textTest("diff_contains", strings.Contains), Restored: f.path("file_restored"),
	}
	if *g == (Git{Repo: g.Repo}) {
		f.fault("", "a git check needs at least one of commit_count, clean_tree, dirty, branch_exists, diff_contains, file_restored")
	}
	return g
}
