package limits

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// The kernel ends belay, and whatever it starts, past either of these.
	memoryCap  = 768 * mib
	cpuSeconds = 30
)

// A use gives belay one input.
type use func(t *testing.T, e *harness.Env, input string) harness.Result

// A limit is a pattern for grow, with a size that is taken and one that is not.
type limit struct {
	name         string
	use          use
	pattern      string
	within, past int
	code         int    // belay's exit code past the limit
	refusal      string // in what it prints or tells the model
}

const (
	quest = "\f---\nid: q\nlevel: l\n" + checks
	level = manifest + "- {id: l, title: T}\n"
)

var limits = []limit{
	{"settings size", project(".belay/settings.toml"), "«#»", 256 * kib, 256*kib + 1, 3, "limit of 262144 bytes"},
	{"settings key", project(".belay/settings.toml"), "«a.»a = 1", 15, 100_000, 3, "at most 16 parts"},
	{"settings keys", project(".belay/settings.toml"), "«k§=1\n»", 2000, 25_000, 3, "at most 2000 different keys"},
	{"settings depth", project(".belay/settings.toml"), "a = «[»«]»", 16, 100_000, 3, "nested"},
	{"secret glob", project(".belay/settings.toml"), `secrets.deny = ["«{,}»x"]`, 10, 40, 3, "more than 1024 choices"},
	{"rule glob", project(".belay/settings.toml"), `rules = [{action = "deny", tool = "*", pattern = "«{,}»x"}]`, 10, 40, 3, "more than 1024 choices"},
	{"hooks size", own("hooks.json"), "{}« »", 255 * kib, 256 * kib, 3, "limit of 262144 bytes"},
	{"hooks depth", own("hooks.json"), `{"a":«[»«]»}`, 63, 100_000, 3, "nested more than 64 deep"},
	{"hooks count", own("hooks.json"), `{"hooks":{"PreToolUse":[{"hooks":[«{"command":"a"},»{"command":"a"}]}]}}`, 999, 1000, 3, "1000 hooks"},
	{"mcp.json size", own("mcp.json"), "{}« »", 255 * kib, 256 * kib, 0, "limit of 262144 bytes"},
	{"mcp.json depth", own("mcp.json"), `{"mcpServers":{},"a":«[»«]»}`, 63, 64, 0, "nested more than 64 deep"},
	{"mcp.json servers", own("mcp.json"), `{"mcpServers":{«"s§":{"disabled":true},»"z":{"disabled":true}}}`, 63, 64, 0, "more than 64 servers"},

	{"corpus size", evaluate, `{"command":"ls","expect":"allowed"}« »`, mib, 32 * mib, 3, "limit of 33554432 bytes"},
	{"corpus depth", evaluate, `{"command":"ls","expect":"allowed","a":«[»«]»}`, 63, mib, 3, "corpus:1: nested more than 64 deep"},
	{"instructions", project("AGENTS.md"), "«a»", 256 * kib, 256*kib + 1, 0, "limit is 262144 bytes"},
	{"command size", own("commands/c.md"), "«a»", 256 * kib, 256*kib + 1, 0, "limit of 262144 bytes"},
	{"command uses", project(".belay/commands/c.md"), "«$ARGUMENTS»", 256, 25_000, 0, "more than 256 times"},
	{"command folders", folders, "«d/»", 3, 4, 0, "at most 3 folders deep"},
	{"skill header", project(".belay/skills/s/SKILL.md"), "---\ndescription: d\n«#\n»---\nText.", 8000, 9000, 0, "over 16 KiB"},

	{"pack size", check, level + "«#»" + quest, 255 * kib, 256 * kib, 3, "at most 256 KiB"},
	{"pack tokens", check, level + "requires: {features: [«a, »]}" + quest, 9000, 50_000, 3, "more than 20000 YAML tokens"},
	{"pack brackets", check, level + equals("«[»«]»"), 50, 9000, 3, "64 levels of nesting"},
	{"pack indents", check, level + equals("«- »a"), 50, 15_000, 3, "64 levels of nesting"},
	{"pack keys", check, level + equals("«k§: v\n      »"), 500, 6000, 3, "more than 500 keys"},
	{"pack key", check, level + equals("«k»: [«a,»]"), 256, 9000, 3, "a key is over 256 bytes"},
	{"pack long aliases", check, level + equals("[&a «a»«, *a»]"), 500, 5000, 3, "more than 100000 values"},
	{"pack aliases", check, level + equals("- &a0 x«\n      - &a¶ [*a§, *a§]»"), 10, 50, 3, "more than 100000 values"},
	{"pack merges", check, level + equals("- &a0 {k: x}«\n      - &a¶ {<<: *a§, l§: *a§, r§: *a§}»"), 5, 40, 3, "more than 100000 values"},

	{"stdin", stdin, "«a»", 64 * kib, 16*mib + 1, 3, "more than 16 MiB"},
	{"schema size", shaped, "{}« »", mib - 2, mib, 3, "limit of 1048576 bytes"},
	{"schema depth", shaped, `«{"items":»{}«}»`, 63, 9000, 3, "nested more than 64 deep"},

	{"arguments size", call("Glob"), `{"pattern":"a","b":"«a»"}`, 64 * kib, 16 * mib, 0, "larger than 16 MiB"},
	{"arguments depth", call("Glob"), `{"pattern":"a","b":«[»«]»}`, 63, 100_000, 0, "deeper than 64 levels"},
	{"shell size", call("Bash"), `{"command":": «a»"}`, 64 * kib, 128 * kib, 0, "longer than 131071 bytes"},
	{"shell depth", call("Bash"), `{"command":"«( »:« )»"}`, 90, 200, 0, "100 levels of nesting"},
	{"shell depth past the parser's", call("Bash"), `{"command":"«( »:« )»"}`, 90, 30_000, 0, "100 levels of nesting"},
	{"shell commands", call("Bash"), `{"command":"«:;»"}`, 4000, 60_000, 0, "4096 commands"},

	{"reply parts", stream, `data: {"choices":[{"delta":{"content":"Done.","tool_calls":[«{"index":§,"id":"c§"},»{}]}}]}` + "\n\n" + chatEnd, 0, 1024, 2, "more than 1024 parts"},
	{"reply reasoning", stream, `data: {"choices":[{"delta":{"content":"Done.","reasoning_details":[«{},»{}]}}]}` + "\n\n" + chatEnd, 100, 1 << 16, 2, "more than 65536 blocks"},

	{"hook output", hook, "«yes; »true", 0, 1, 0, "printed more than"},
	{"toolbox description", toolboxTool, "echo name: t«; yes»", 0, 1, 0, "printed more than"},
	{"toolbox output", toolboxTool, "echo name: t«; [ $TOOLBOX_ACTION = describe ] || yes»", 0, 1, 0, "printed more than"},
	{"mcp message over HTTP", remote, "«a»", mib, 16 * mib, 0, "over 16 MiB"},
	{"mcp message over stdio", own("mcp.json"), `{"mcpServers":{"s":{"command":"sh","args":["-c","«cat /dev/zero»"]}}}`, 0, 1, 0, "over 16 MiB"},

	{"page depth", fetchPage, "«<div>»a", 500, 500_000, 0, "512"},
	{"page attributes", fetchPage, "«<body a§=b>»a", 256, 100_000, 0, "more than 256 attributes"},
	{"cell call", cell, "workspace.write('f', 'a'« * 2»)", 16, 25, 0, "32 MiB at most"},
	{"cell frame", cell, "import json; os = json.__builtins__['__import__']('os')«; os.write(4, b'~~~~'); os.read(3, 1)»", 0, 1, 0, "over the limit of 33554432"},
	{"cell output", cell, "print(1)«\nwhile True: print('a' * 999999)»", 0, 1, 0, "more than 16 MiB"},
}

func equals(value string) string {
	return "\f---\nid: q\nlevel: l\ntitle: T\nxp: 1\nchecks:\n- type: json_path\n  file: f\n  path: $\n  assert:\n    equals:\n      " + value + "\n---\nText.\n"
}

func TestLimits(t *testing.T) {
	for _, l := range limits {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			if code, said := try(t, l.use, grow(l.pattern, l.within)); code != 0 || strings.Contains(said, l.refusal) {
				t.Errorf("within the limit: exit code %d: %.2000s", code, said)
			}
			if code, said := try(t, l.use, grow(l.pattern, l.past)); code != l.code || !strings.Contains(said, l.refusal) {
				t.Errorf("past the limit: exit code %d, want %d and %q: %.2000s", code, l.code, l.refusal, said)
			}
		})
	}
}

// Each of these would go on for ever, if belay did.
func TestEndlessInputs(t *testing.T) {
	for _, c := range []struct {
		name           string
		use            use
		input, refusal string
	}{
		{"stream event", endlessStream, "data: a", "larger than 32 MiB"},
		{"reply", endlessStream, ": " + strings.Repeat("a", 4000) + "\n", "larger than 128 MiB"},
		{"compressed page", endlessPage, "a\n", "5 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if _, said := try(t, c.use, c.input); !strings.Contains(said, c.refusal) {
				t.Errorf("want %q: %.2000s", c.refusal, said)
			}
		})
	}
}

// try returns belay's exit code, and what it printed and told the model of its calls.
func try(t *testing.T, u use, input string) (code int, said string) {
	e := harness.New(t)
	res := u(t, e, input)
	said = res.Stderr + res.Stdout
	for _, req := range e.Model.Requests() {
		for _, result := range req.Results {
			said += result.Text
		}
	}
	return res.Code, said
}

func capped(t *testing.T, e *harness.Env, args ...string) *exec.Cmd {
	bash, err := exec.LookPath("bash")
	testenv.Must(t, err)
	cmd := e.Command(args...)
	cmd.Path, cmd.Args = bash, append([]string{bash, "-c", fmt.Sprintf(`ulimit -d %d -t %d && exec "$@"`, memoryCap/kib, cpuSeconds), "-"}, cmd.Args...)
	return cmd
}

// turn runs a turn in which the model makes the calls, and then says "{}".
func turn(t *testing.T, e *harness.Env, calls ...script.Call) harness.Result {
	if len(calls) > 0 {
		e.Model.Play(script.Step{Calls: calls})
	}
	e.Model.Play(script.Step{Text: "{}"})
	defer e.Model.Drop()
	return e.Start(capped(t, e, "run", "--auto", "hi")).Wait()
}

func project(name string) use {
	return func(t *testing.T, e *harness.Env, input string) harness.Result {
		e.Write(map[string]string{name: input})
		return turn(t, e)
	}
}

func own(name string) use {
	return func(t *testing.T, e *harness.Env, input string) harness.Result {
		testenv.Write(t, e.Config, map[string]string{name: input})
		return turn(t, e)
	}
}

func folders(t *testing.T, e *harness.Env, input string) harness.Result {
	return own("commands/"+input+"c.md")(t, e, "Text.")
}

func evaluate(t *testing.T, e *harness.Env, input string) harness.Result {
	e.Write(map[string]string{"corpus": input})
	return e.Start(capped(t, e, "judge", "eval", "--corpus", "corpus")).Wait()
}

func check(t *testing.T, e *harness.Env, input string) harness.Result {
	manifest, quest, _ := strings.Cut(input, "\f")
	e.Write(map[string]string{"p/pack.yml": manifest, "p/q.md": quest})
	return e.Start(capped(t, e, "learn", "pack", "check", "p")).Wait()
}

func stdin(t *testing.T, e *harness.Env, input string) harness.Result {
	e.Play("say Done.")
	defer e.Model.Drop()
	cmd := capped(t, e, "run", "-")
	cmd.Stdin = strings.NewReader(input)
	return e.Start(cmd).Wait()
}

func shaped(t *testing.T, e *harness.Env, input string) harness.Result {
	e.Write(map[string]string{"schema.json": input})
	e.Play("say {}")
	defer e.Model.Drop()
	return e.Start(capped(t, e, "run", "--output-schema", "schema.json", "hi")).Wait()
}

func call(name string) use {
	return func(t *testing.T, e *harness.Env, input string) harness.Result {
		return turn(t, e, script.Call{Name: name, Args: input})
	}
}

// modelAt makes handler the model.
func modelAt(t *testing.T, e *harness.Env, handler http.HandlerFunc) harness.Result {
	e.Settings(fmt.Sprintf("[[models]]\nname = \"m\"\nbase_url = %q\n", serve(t, handler)))
	return turn(t, e)
}

func stream(t *testing.T, e *harness.Env, input string) harness.Result {
	return modelAt(t, e, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, input) })
}

func repeat(w io.Writer, text string) {
	block := []byte(strings.Repeat(text, 64*kib/len(text)))
	for {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
}

func endlessStream(t *testing.T, e *harness.Env, input string) harness.Result {
	return modelAt(t, e, func(w http.ResponseWriter, _ *http.Request) { repeat(w, input) })
}

func hook(t *testing.T, e *harness.Env, input string) harness.Result {
	testenv.Write(t, e.Config, map[string]string{"hooks.json": fmt.Sprintf(`{"hooks":{"PreToolUse":[{"hooks":[{"command":%q}]}]}}`, input)})
	return call("Glob")(t, e, `{"pattern":"a"}`)
}

func toolboxTool(t *testing.T, e *harness.Env, input string) harness.Result {
	testenv.Write(t, filepath.Join(e.Config, "tools"), map[string]string{"t": "#!/bin/sh\n" + input})
	return call("tb__t")(t, e, "{}")
}

func remote(t *testing.T, e *harness.Env, input string) harness.Result {
	testenv.Write(t, e.Config, map[string]string{"mcp.json": fmt.Sprintf(`{"mcpServers":{"s":{"url":%q}}}`, serve(t, mcpServer("{}", input)))})
	return call("mcp__s__t")(t, e, "{}")
}

func pageAt(t *testing.T, e *harness.Env, handler http.HandlerFunc) harness.Result {
	address := serve(t, handler)
	e.Settings(fmt.Sprintf("web.allow_private = [%q]\n", strings.TrimPrefix(address, "http://")))
	return call("WebFetch")(t, e, fmt.Sprintf(`{"url":%q}`, address))
}

func fetchPage(t *testing.T, e *harness.Env, input string) harness.Result {
	return pageAt(t, e, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, input) })
}

func endlessPage(t *testing.T, e *harness.Env, input string) harness.Result {
	return pageAt(t, e, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		repeat(gzip.NewWriter(w), input)
	})
}

func cell(t *testing.T, e *harness.Env, input string) harness.Result {
	testenv.Need(t, "python3")
	e.Settings(fmt.Sprintf("limits.cell_cpu_secs = %d\n", cpuSeconds/2))
	return turn(t, e, script.Call{Name: "Python", Args: map[string]string{"code": input}})
}
