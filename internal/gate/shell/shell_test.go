package shell_test

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"belay/internal/gate/shell"
	"belay/internal/testenv"
)

func parse(t *testing.T, src string) shell.Script {
	t.Helper()
	script, err := shell.Parse(src, map[string]string{"HOME": "/home/u"})
	if err != nil {
		t.Fatal(err)
	}
	return script
}

func TestWordsAgreeWithBash(t *testing.T) {
	testenv.Need(t, "bash")
	for _, words := range []string{
		`a 'b c' "d e" f\ g '' ""`,
		`"a\b\"\$\\" 'a\b' a\b \\ "it's"`,
		`$'a\tb\x41\101\u00e9\'' $'a\000b'c`,
		`{a,b}{c,d} x{,y} {a,{b,c}}d "{a,b}" {a}`,
		`~ ~/a "~" a~ $HOME "${HOME}/a"`,
		`$X "$X" a$X"b" $E "$E" ${X}z`,
		"a\\\nb \"c\\\nd\"",
	} {
		src := `X=' 1  2 '; export E=; printf '<%s>' ` + words
		cmd := exec.Command("bash", "-c", src)
		cmd.Env = []string{"HOME=/home/u", "LC_ALL=C.UTF-8"}
		want, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		// Bash before 4.2 has no \u, and neither has a locale without UTF-8.
		expected := strings.NewReplacer(`\u00e9`, "é", `\u00E9`, "é").Replace(string(want))
		commands, got := parse(t, src).Commands, ""
		for _, arg := range commands[len(commands)-1].Args[2:] {
			got += "<" + arg.Text + ">"
		}
		if got != expected {
			t.Errorf("%s\n got %s\nwant %s", words, got, expected)
		}
	}
}

func TestCommands(t *testing.T) {
	for src, want := range map[string]string{
		"a | b && c $(d) ; e":                             "a; b; d; c ?; e",
		"sudo -u x env A=1 nice -n5 make":                 "sudo -u x env A=1 nice -n5 make; env A=1 nice -n5 make; nice -n5 make; make",
		"find . -exec a {} + -exec b \\;":                 "find . -exec a {} + -exec b ;; a ?; b",
		"ls | xargs -I % mv % %.bak":                      "ls; xargs -I % mv % %.bak; mv ? ?.bak",
		"X=a; X=b; $X":                                    "; ; ?",
		"X=a; IFS=a; $X":                                  "; ; ?",
		"(X=a); $X":                                       "; ?",
		"X=a; : ${X:=b}; $X":                              "; : ?; ?",
		"python3 -um pytest -x":                           "python3 -um pytest -x; pytest -x",
		"echo {1..9} {a,b}{c,d}{e,f}{g,h}{i,j}{k,l}{m,n}": "echo ? ?",
	} {
		var got []string
		for _, c := range parse(t, src).Commands {
			got = append(got, strings.ReplaceAll(shell.Join(c.Args), shell.Hole, "?"))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q", src, strings.Join(got, "; "), want)
		}
	}
}

func TestDirectory(t *testing.T) {
	for src, want := range map[string]string{
		"cd a && cd ../b; ls": "b", "(cd a); ls": "", "cd a | cat; ls": "", "echo $(cd a); ls": "", "bash -c 'cd a'; ls": "",
		"cd /x; cd y; ls": "/x/y", "cd $D; cd ..; ls": shell.Hole, "env -C a ls": "a",
	} {
		if commands := parse(t, src).Commands; commands[len(commands)-1].Dir != want {
			t.Errorf("%s: got %q, want %q", src, commands[len(commands)-1].Dir, want)
		}
	}
}

func TestOptions(t *testing.T) {
	args := parse(t, "x -ab -cv1 op -c v2 --long=v3 --file v4 -- -z").Commands[0].Args[1:]
	options, operands := shell.Options(args, "-c --file")
	var got []string
	for _, o := range options {
		got = append(got, o.Name+o.Value.Text)
	}
	if !slices.Equal(got, []string{"-a", "-b", "-cv1", "-cv2", "--longv3", "--filev4"}) || shell.Join(operands) != "op -z" {
		t.Errorf("got %q and %q", got, shell.Join(operands))
	}
}

func TestLimits(t *testing.T) {
	for name, src := range map[string]string{
		"bytes":     strings.Repeat("a", shell.MaxBytes+1),
		"commands":  strings.Repeat("a|", shell.MaxCommands+1) + "a",
		"nesting":   strings.Repeat("$(", 200) + strings.Repeat(")", 200),
		"evals":     strings.Repeat("eval ", 100000),
		"variables": "X=" + strings.Repeat("a", 100000) + "; echo" + strings.Repeat(" $X", 100000),
	} {
		if _, err := shell.Parse(src, nil); !errors.Is(err, shell.ErrLimit) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if got := len(parse(t, strings.Repeat("a && ", 2000)+"cat <<E\n"+strings.Repeat("(((\n", 200000)+"E").Commands); got != 2001 {
		t.Errorf("a long chain with a long document gave %d commands", got)
	}
	if script, err := shell.Parse(strings.Repeat("( ", 400000), nil); err == nil && !script.Opaque {
		t.Error("nesting past the parser's own limit was taken as seen")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("X=a; env -i $X {b,c} <<E | sh -c \"$(d)\"\n$'\\x41'\nE")
	f.Add("find -exec xargs -I{} git -c alias.a=!b a \\; ; cd ~/x >y")
	f.Fuzz(func(t *testing.T, src string) {
		script, _ := shell.Parse(src, nil)
		for i, c := range script.Commands {
			if c.Parent >= i || c.Runs.Lo > c.Runs.Hi || c.Runs.Hi > len(script.Commands) {
				t.Errorf("command %d points outside the script: %+v", i, c)
			}
		}
	})
}
