package ordinary

import (
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"belay/internal/testenv"
)

// advised returns the arguments of the one "belay allow" that the hints name.
func (p *project) advised(hints string) string {
	p.t.Helper()
	found := regexp.MustCompile("`belay allow ([^`]*)`").FindAllStringSubmatch(hints, -1)
	if len(found) != 1 {
		p.t.Fatalf("want one grant in:\n%s", hints)
	}
	return found[0][1]
}

func TestTheAdvisedGrantIsNarrowAndEnough(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		testenv.Write(p.t, p.Home, files{".config/other/x": "x", "notes/old": "x", ".ssh/work.pub": "public", ".ssh/id_rsa": "private"})
		ln, err := net.Listen("unix", p.Home+"/notes/db.sock")
		must(p.t, err)
		defer ln.Close()
		for script, want := range map[string]string{
			`mkdir -p ~/.config/tool/deep`:       "--write ~/.config/tool/deep",
			`(echo n > ~/notes/new) 2>/dev/null`: "--write ~/notes",
			`cat ~/.ssh/work.pub`:                "~/.ssh/work.pub",
			`python3 -c "import os; os.makedirs(os.path.expanduser('~/.config/py'), exist_ok=True)"`: "--write ~/.config/py",
		} {
			grant := p.advised(p.try(script + " || true").Want(0).Stderr)
			if grant != strings.ReplaceAll(want, "~", p.Home) {
				p.t.Errorf("%s: advised %s", script, grant)
			}
			p.Run(strings.Fields("allow " + grant)...).Want(0)
			p.sh(script)
			p.Run(strings.Fields("allow --revoke " + grant)...).Want(0)
		}
		p.Run("allow", "--list").Want(0, "Nothing is allowed")
		p.try(`echo again > ~/notes/new`).Want(1)

		connect := `python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('$HOME/notes/db.sock')"`
		p.Run(strings.Fields("allow " + p.advised(p.try(connect).Want(1).Stderr))...).Want(0)
		p.sh(connect)
	})
}

func TestAllowRefusesWhatCannotBeGranted(t *testing.T) {
	p := newProject(t, nil)
	for args, want := range map[string]string{
		"":                             "name a PATH",
		p.Home:                         "all of the user's files",
		"--write " + p.Data:            "belay's own",
		"--write .git/hooks":           "control file",
		"missing":                      "no such file",
		"--host https://a.test/x":      "not a host",
		"--integration nope":           "unknown integration",
		"--revoke README":              "nothing to revoke",
		"--write ../fine --host bad/x": "not a host",
	} {
		p.Run(strings.Fields("allow "+args)...).Want(3, want)
	}
	p.Run("allow", "--list").Want(0, "Nothing is allowed")
	if _, err := os.Stat(p.Work + "/fine"); err == nil {
		t.Error("a refused request made a directory")
	}
}
