package sandbox

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"belay/internal/policy"
	"belay/internal/sandbox/protect"
	"belay/internal/sandbox/seatbelt"
	"belay/internal/testenv"
)

// These check the text that macOS would be given, not what macOS does with it.

func TestSeatbeltProfile(t *testing.T) {
	f := newFixture(t, Full)
	hostile := f.base + `/a"))(allow default)`
	testenv.Write(t, hostile, map[string]string{"file": ""})
	f.policy.AddDirs = []string{hostile}
	plan := protect.Plan{Masks: []protect.Mask{{Path: f.repo + "/app/.env"}}, ReadOnly: []string{f.repo + "/.git/hooks"}}

	// rules returns the heads of the rules that name path, in order.
	rules := func(p *policy.Policy, path string) (profile string, heads []string) {
		args := seatbelt.Wrap(seatbeltRights(p, plan), []string{"ls", "-l"})
		if args[0] != seatbelt.Program || !slices.Equal(args[len(args)-3:], []string{"--", "ls", "-l"}) {
			t.Fatalf("the arguments are %q", args)
		}
		for rule := range strings.SplitSeq(args[2], "\n(") {
			for _, arg := range args[3:] {
				if name, value, _ := strings.Cut(arg, "="); value == path && strings.Contains(rule, `"`+name[2:]+`"`) {
					heads = append(heads, strings.Join(strings.Fields(rule)[:2], " "))
				}
			}
		}
		return args[2], heads
	}

	p, err := policy.New(f.policy)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string][]string{
		f.repo:                 {"allow file-read*", "allow file-write*", "deny file-write-unlink"},
		hostile:                {"allow file-read*"},
		f.repo + "/app/.env":   {"deny file-read-data", "deny file-write*"},
		f.repo + "/app":        {"deny file-write-unlink"},
		f.repo + "/.git/hooks": {"deny file-write*"},
		f.outside:              nil,
	} {
		if _, got := rules(p, path); !slices.Equal(got, want) {
			t.Errorf("%s has the rules %q, want %q", path, got, want)
		}
	}
	profile, _ := rules(p, "")
	if !strings.HasPrefix(profile, "(version 1)\n(deny default)\n") || strings.Contains(profile, f.base) ||
		strings.Count(profile, "(") != strings.Count(profile, ")") || !strings.Contains(profile, "remote ip") {
		t.Errorf("the profile is:\n%s", profile)
	}

	if denied, own := strings.Index(profile, "(deny process-info*)"), strings.Index(profile, "process-info* (target same-sandbox)"); denied < 0 || own < denied ||
		strings.Contains(profile, "command TIOCSTI") {
		t.Errorf("other processes must be closed first, and no name used that an older macOS lacks:\n%s", profile)
	}
	for suffix, granted := range map[string]bool{"belay-17-commands": true, `a"))(allow default)`: false} {
		if got := strings.Contains(seatbelt.Wrap(seatbelt.Rights{UserDirSuffix: suffix}, nil)[2], suffix); got != granted {
			t.Errorf("the folder %q is in the profile: %v", suffix, got)
		}
	}

	f.policy.Mode, f.policy.Network.Mode = policy.ReadOnly, "off"
	if p, err = policy.New(f.policy); err != nil {
		t.Fatal(err)
	}
	if profile, _ = rules(p, ""); strings.Contains(profile, "(allow file-write*") || strings.Contains(profile, "(allow network") {
		t.Errorf("read-only and offline, the profile is:\n%s", profile)
	}
}

func TestSeatbeltProbe(t *testing.T) {
	failed := errors.New("exit status 71")
	for _, row := range []struct {
		output string
		err    error
		tier   string
	}{
		{"", nil, Full},
		{"sandbox-exec: sandbox_apply: Operation not permitted\n", failed, Basic},
		{"sandbox-exec: execvp() of '/usr/bin/true' failed: Operation not permitted\n", failed, None},
		{"", failed, None},
	} {
		if m, lack := seatbeltBackend(row.output, row.err); m.tier() != row.tier || (lack.What == "") != (row.tier == Full) {
			t.Errorf("%q: got %+v, want %s", row.output, m, row.tier)
		}
	}
}
