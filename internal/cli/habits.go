package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/internal/text"
)

// pickFlag is the hidden flag that a --resume with no id stands for.
const pickFlag = "pick-session"

// withBareResume rewrites a --resume that no id follows. The flag parser has optional
// values only in the form --resume=ID.
func withBareResume(root *cobra.Command, args []string) []string {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if arg != "--resume" && arg != "-r" || i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			continue
		}
		rewritten := slices.Replace(slices.Clone(args), i, i+1, "--"+pickFlag)
		if cmd, _, _ := root.Find(rewritten); cmd == root {
			return rewritten
		}
	}
	return args
}

// explainDashes adds to a flag's error the way to send a prompt that looks like a flag.
func explainDashes(cmd *cobra.Command, err error) error {
	takesPrompt := !cmd.HasParent() || cmd.CommandPath() == "belay run"
	if message := err.Error(); takesPrompt && (strings.HasPrefix(message, "unknown ") || strings.HasPrefix(message, "bad flag syntax")) {
		return fmt.Errorf("%s\nIf that is the prompt, put -- before it: %s -- PROMPT", text.Shorten(message, 200), cmd.CommandPath())
	}
	return err
}

// confirmPrompt asks before a word that may have been meant as a command goes to the model.
func (a *app) confirmPrompt(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.ArgsLenAtDash() == 0 || !a.atTerminal() {
		return nil
	}
	meant := map[string]string{"resume": "--resume", "continue": "--continue", "login": "init", "setup": "init"}[args[0]]
	lone := len(args) == 1 && len(args[0]) > 2 && strings.Trim(strings.ToLower(args[0]), "abcdefghijklmnopqrstuvwxyz-") == ""
	if !lone && (meant == "" || len(args) > 2) {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); meant == "" && len(near) > 0 {
		meant = near[0]
	}
	fmt.Fprintf(a.stdout, "%q is not one of belay's commands.", args[0])
	if meant != "" {
		fmt.Fprintf(a.stdout, " Did you mean `belay %s`?", meant)
	}
	fmt.Fprintln(a.stdout)
	if !a.confirm("Send it to the model as a prompt?") {
		return badInput(errors.New("nothing was sent; `belay --help` lists the commands"))
	}
	return nil
}

func (a *app) atTerminal() bool {
	out, ok := a.stdout.(*os.File)
	return ok && term.IsTerminal(int(out.Fd())) && term.IsTerminal(int(a.stdin.Fd()))
}

// confirm asks a question at the terminal. No answer is a no.
func (a *app) confirm(question string) bool {
	fmt.Fprint(a.stdout, question+" [y/N] ")
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
