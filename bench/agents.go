//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"belay/internal/llm/script"
)

const (
	claudePackage, claudeVersion = "@anthropic-ai/claude-code", "2.1.358"
	codexPackage, codexVersion   = "@openai/codex", "0.177.3"
	piPackage, piVersion         = "@mariozechner/pi-coding-agent", "0.73.1"
)

// An agent is a program that can run one headless turn.
type agent struct {
	name string
	argv []string
	// files are its settings, by their paths in the home directory.
	files map[string]string
	shell func(command string) script.Call
	// small is set for an agent with no protections, which no target is held against.
	small bool
}

func peersDir(keep string) string {
	return filepath.Join(keep, "claude-"+claudeVersion+"-codex-"+codexVersion+"-pi-"+piVersion)
}

func installPeers(ctx context.Context, keep string) error {
	dir := peersDir(keep)
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	progress("installing Claude Code, Codex and pi from npm")
	_, err := output(exec.CommandContext(ctx, "npm", "install", "--prefix", dir+".new", "--ignore-scripts", "--no-audit", "--no-fund",
		claudePackage+"@"+claudeVersion, codexPackage+"@"+codexVersion, piPackage+"@"+piVersion))
	if err != nil {
		return fmt.Errorf("%w\nInstall Node and npm, or pass -no-peers", err)
	}
	return os.Rename(dir+".new", dir)
}

// belay has its defaults, but for a tier that fails rather than falls back and a
// context window in which no row needs compaction.
func belay(binary, url string) agent {
	return agent{
		name: "belay", argv: []string{binary, "run", "Go."},
		files: map[string]string{".config/belay/settings.toml": fmt.Sprintf(`[[models]]
name = "main"
model = "scripted"
base_url = %q
api_type = "chat_completions"
context_window = 10000000

[sandbox]
tier = "full"
`, url)},
		shell: func(command string) script.Call {
			return script.Call{Name: "Bash", Args: map[string]string{"command": command}}
		},
	}
}

// claude is the native binary. Its sandbox is off, as it is by default.
func claude(keep, url string) (agent, error) {
	found, _ := filepath.Glob(filepath.Join(peersDir(keep), "node_modules/@anthropic-ai/claude-code-linux-*/claude"))
	if len(found) == 0 {
		return agent{}, errors.New("npm installed no Claude Code binary for this machine: pass -no-peers")
	}
	return agent{
		name: "Claude Code", argv: []string{found[0], "--print", "Go.", "--allowedTools", "Bash"},
		files: map[string]string{".claude/settings.json": fmt.Sprintf(`{"env": {"ANTHROPIC_BASE_URL": %q,
			"ANTHROPIC_API_KEY": "made-up-for-the-benchmark", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}}`, strings.TrimSuffix(url, "/v1"))},
		shell: func(command string) script.Call {
			return script.Call{Name: "Bash", Args: map[string]string{"command": command}}
		},
	}, nil
}

// codex is the native binary, without the Node launcher that npm puts before it.
func codex(keep, url string) (agent, error) {
	found, _ := filepath.Glob(filepath.Join(peersDir(keep), "node_modules/@openai/codex-linux-*/vendor/*/*/codex"))
	if len(found) == 0 {
		return agent{}, errors.New("npm installed no Codex binary for this machine: pass -no-peers")
	}
	return agent{
		name: "Codex", argv: []string{found[0], "exec", "--sandbox", "workspace-write", "Go."},
		files: map[string]string{".codex/config.toml": fmt.Sprintf(`model = "scripted"
model_provider = "bench"
check_for_update_on_startup = false

[analytics]
enabled = false

[feedback]
enabled = false

[model_providers.bench]
name = "bench"
base_url = %q
wire_api = "responses"
`, url)},
		shell: func(command string) script.Call {
			// A login shell would add the profile's time, which the others do not pay.
			return script.Call{Name: "exec_command", Args: map[string]any{"cmd": command, "login": false}}
		},
	}, nil
}

func pi(keep, url string) agent {
	return agent{
		name: "pi", small: true,
		argv: []string{"node", filepath.Join(peersDir(keep), "node_modules/.bin/pi"), "--offline", "--provider", "bench", "--model", "scripted", "--print", "Go."},
		files: map[string]string{
			".pi/agent/settings.json": `{"enableInstallTelemetry": false}`,
			".pi/agent/models.json": fmt.Sprintf(`{"providers": {"bench": {"baseUrl": %q, "api": "openai-completions", "apiKey": "none",
				"models": [{"id": "scripted", "contextWindow": 10000000}]}}}`, url),
		},
		shell: func(command string) script.Call {
			return script.Call{Name: "bash", Args: map[string]string{"command": command}}
		},
	}
}

// read is a call that only a shell can have answered, and that belay runs with no verdict.
func (a agent) read(n int) step { return a.after("", n) }

// echo is a call that changes nothing, but that belay has to judge.
func (a agent) echo(n int) step { return a.after("umask 022 && ", n) }

// write is a call that also changes a file.
func (a agent) write(n int) step { return a.after(fmt.Sprintf("echo %d >%s && ", n, noteFile), n) }

// writeIgnored changes a file that git ignores, as a build does, so the tree stays clean.
func (a agent) writeIgnored(n int) step {
	return a.after(fmt.Sprintf("echo %d >%s && ", n, ignoredFile), n)
}

func (a agent) after(prefix string, n int) step {
	return step{
		calls:  []script.Call{a.shell(fmt.Sprintf("%secho ran-$((%d))-well", prefix, n))},
		expect: []string{fmt.Sprintf("ran-%d-well", n)},
	}
}

// repeat returns the steps numbered from first to last.
func repeat(first, last int, numbered func(int) step) (steps []step) {
	for n := first; n <= last; n++ {
		steps = append(steps, numbered(n))
	}
	return steps
}
