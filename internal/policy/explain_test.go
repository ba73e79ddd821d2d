package policy

import (
	"strings"
	"testing"
)

func explained(p *Policy, o Outcome) (text string) {
	for _, hint := range p.Explain(o) {
		text += strings.ReplaceAll(hint.Text, p.Home(), "~") + "\n"
	}
	return text
}

func TestExplainWhatTheBrokerSaw(t *testing.T) {
	m := newMachine(t, "home/.gitconfig", "home/.config/other/x")
	p := m.policy().WithTemp(m.top+"/session", true)
	home := p.Home()
	for attempt, want := range map[Attempt]string{
		{Path: home + "/.config/tool", Write: true, Dir: true}:   "--write ~/.config/tool`",
		{Path: home + "/.config/tool/rc", Write: true}:           "--write ~/.config/tool`",
		{Path: home + "/.config/toolrc", Write: true}:            "--write ~/.config/toolrc`",
		{Path: home + "/.config", Write: true, Dir: true}:        "one directory inside it",
		{Path: home + "/.ssh/known_hosts", Write: true}:          "--write ~/.ssh/known_hosts`",
		{Path: home + "/.gitconfig", Write: true}:                "git -c",
		{Path: p.Dir() + "/.mcp.json", Write: true}:              "control file",
		{Path: p.Dir() + "/app/.env", Write: true}:               "secret file",
		{Path: "/run/postgresql/.s.PGSQL.5432", Socket: true}:    "--write /run/postgresql/.s.PGSQL.5432`",
		{Path: "/var/run/docker.sock", Socket: true}:             "--integration docker",
		{Path: "/usr/lib/x/__pycache__", Write: true, Dir: true}: "",
		{Path: home + "/.toolrc"}:                                "",
	} {
		if got := explained(p, Outcome{Denied: []Attempt{attempt}, Watched: true}); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%v: got %q, want %q", attempt, got, want)
		}
	}
}

func TestExplainFromOutput(t *testing.T) {
	m := newMachine(t)
	m.setenv("MY_TOKEN=x")
	m.Network.Mode = "off"
	p := m.policy().WithTemp(m.top+"/session", true)
	for output, want := range map[string]string{
		"fatal: '../up.git' does not appear to be a git repository":  "--write ~/up.git`",
		"fatal: 'sub/up.git' does not appear to be a git repository": "",
		"cat: ~/.ssh/id_rsa.pub: No such file or directory":          "allow ~/.ssh/id_rsa.pub`",
		"cat: ~/.aws/config: No such file or directory":              "--integration aws",
		"git@h: Permission denied (publickey).":                      "--integration ssh-agent",
		"npm error 401 Unauthorized - GET http://h/x":                "--integration npm",
		"WARNING: 401 Error, Credentials not correct for h/simple/x": "--integration pypi",
		"gpg: can't connect to the agent: IPC connect call failed":   "--integration gpg",
		"FATAL: No usable sandbox!":                                  "--no-sandbox",
		"InterruptedError: [Errno 4] Interrupted system call: 'out'": "a signal can interrupt",
		"Could not read private key from tls.key":                    "allow ~/ws/tls.key`",
		"KeyError: 'MY_TOKEN'":                                       `pass_env = ["MY_TOKEN"]`,
		"curl: (6) Could not resolve host: h":                        "the network is off",
		"a.txt\ntls.key\n401 lines":                                  "",
		"touch: cannot touch '/usr/lib/x': Read-only file system":    "",
		"cat: missing.txt: No such file or directory":                "",
		"ls: cannot access '/no/such/place': No such file":           "",
		"bash: ./a.txt: Permission denied":                           "",
		"    /usr/lib/go/src/x.go:1: want Permission denied":         "",
	} {
		got := explained(p, Outcome{Output: output, Watched: true, Masked: []string{p.Dir() + "/tls.key"}})
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
	if got := explained(p, Outcome{Output: "touch: /usr/lib/x: Operation not permitted"}); !strings.Contains(got, "--write /usr/lib`") {
		t.Errorf("with no broker: %q", got)
	}
}

func FuzzExplain(f *testing.F) {
	p := newMachine(f).policy()
	f.Add("cat: '/a': Permission denied")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(explained(p, Outcome{Output: text, Denied: []Attempt{{Path: "/" + text, Write: true}}}), "\x1b") {
			t.Error("an escape reached the explanation")
		}
	})
}
