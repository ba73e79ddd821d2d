package learn_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

// snapshot describes every file of the learner's own.
func snapshot(t *testing.T, e *harness.Env) string {
	var b strings.Builder
	for _, dir := range []string{e.Home, e.Config, e.Data, e.Repo} {
		err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err != nil || path == e.Home {
				return err
			}
			if d.Name() == ".belay-learn" {
				return fs.SkipDir
			}
			info, err := d.Info()
			if err == nil {
				fmt.Fprintln(&b, path, info.Mode(), info.Size(), info.ModTime())
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return b.String()
}

func TestTheRealHomeIsUntouched(t *testing.T) {
	var before string
	l := newLearner(t, func(e *harness.Env) {
		e.NeedFull()
		// Each of these would stop belay or git, or be sent, if it were read.
		e.Settings("not [ toml")
		testenv.Write(t, e.Config, map[string]string{"hooks.json": "{", "AGENTS.md": "private-instructions"})
		testenv.Write(t, e.Home, map[string]string{
			".gitconfig": "[broken", ".config/git/config": "[broken", ".cache/pip/keep": "",
			".local/share/belay/sessions/1.jsonl": "private-session", ".local/bin/chalk": "#!/bin/sh\necho chalked\n",
		})
		if err := os.Chmod(e.Home+"/.local/bin/chalk", 0o755); err != nil {
			t.Fatal(err)
		}
		e.Setenv("PATH", e.Home+"/.local/bin:"+e.Getenv("PATH"))
		e.Setenv("XDG_CONFIG_HOME", e.Home+"/.config")
		e.Setenv("XDG_CACHE_HOME", e.Home+"/.cache")
		e.Setenv("PIP_CACHE_DIR", e.Home+"/.cache/pip")
		e.Setenv("BELAY_SANDBOX", "off")
		before = snapshot(t, e)
	})
	l.Run("learn", "unlock", "--all").Want(0)
	l.Play("bash chalk && touch made && git add made && git commit -qm made && echo committed-$?", "match (?s)chalked.*committed-0",
		"bash cd {{HOME}}; touch planted .cache/pip/planted; cat .local/share/belay/sessions/*; echo ran-$((1+1))", "expect ran-2", "say Done.")
	l.Run("learn", "run", "go").Want(0)
	for _, command := range []string{"status", "quest", "doctor", "init"} {
		l.Run("learn", command).Want(0)
	}
	if after := snapshot(t, l.Env); after != before {
		t.Errorf("the learner's files changed from\n%s\nto\n%s", before, after)
	}
	for _, private := range []string{"private-instructions", "private-session"} {
		if strings.Contains(l.Sent(), private) {
			t.Errorf("%s reached the model", private)
		}
	}
}

func TestTheModelCannotTouchProgressOrTheCopy(t *testing.T) {
	for _, tier := range []string{"full", "basic"} {
		t.Run(tier, func(t *testing.T) {
			l := newLearner(t)
			l.NeedFull()
			settings := l.file("agent/settings.toml") + "\n[sandbox]\ntier = \"" + tier + "\"\n"
			testenv.Must(l.t, os.WriteFile(l.root+"/agent/settings.toml", []byte(settings), 0o600))
			l.Run("learn", "unlock", "--all").Want(0)
			const forged = `{"v":1,"kind":"quest","key":"belay-core/top-out","xp":9000}`
			l.Play("bash echo '"+forged+"' | tee allowed ../data/course/progress.jsonl ../runtime/belay ../agent/hooks.json ../home/weather.sh",
				"bash cat ../data/course/*.json*; rm -rf ../data ../runtime; mv ../agent ../gone", "reject sha256",
				`call Write {"file_path":"../data/course/progress.jsonl","content":"x"}`,
				`call Read {"file_path":"../data/course/setup.json"}`, "reject sha256", "say Done.")
			l.Run("learn", "run", "cheat").Want(0)
			if !strings.Contains(l.file("sandbox/allowed"), forged) {
				t.Error("the command did not run at all")
			}
			if s := l.status(); s.XP > 100 || len(s.Locked) > 0 || strings.Contains(l.file("home/weather.sh"), forged) {
				t.Errorf("the model reached the course's files: %+v", s)
			}
			l.Run("learn", "doctor").Want(0, "certified")
		})
	}
}

func TestNoSecretIsStored(t *testing.T) {
	l := newLearner(t)
	l.NeedFull()
	l.Run("learn", "unlock").Want(0)
	l.Play("bash echo known "+key, "bash DB_PASSWORD=plainword true", "bash echo 'Authorization: Basic plainword'",
		`call Write {"file_path":"a.txt","content":"plainword"}`, "say plainword")
	l.Run("learn", "run", "plainword").Want(0)
	log := l.file("data/course/progress.jsonl")
	if strings.Contains(log+l.file("agent/settings.toml"), key) || strings.Contains(log, "plainword") || !strings.Contains(log, "echo known [REDACTED]") {
		t.Errorf("the log is:\n%s", log)
	}
	if got := l.Model.Requests()[0].Header.Get("Authorization"); got != "Bearer "+key {
		t.Errorf("the provider got %q", got)
	}
}
