package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"golang.org/x/term"

	"belay/internal/host"
	"belay/internal/policy"
)

// page prints text, through $PAGER or less if it does not fit on the terminal.
func (a *app) page(p *policy.Policy, text string) error {
	if pager := pagerFor(a.stdout, p, strings.Count(text, "\n")); pager != nil {
		pager.Stdin, pager.Stdout, pager.Stderr = strings.NewReader(text), a.stdout, a.stderr
		// Ctrl-C is the pager's, or it would be left running over the shell's prompt.
		interrupts := make(chan os.Signal, 1)
		signal.Notify(interrupts, os.Interrupt)
		defer signal.Stop(interrupts)
		if pager.Start() == nil {
			_ = pager.Wait() // how a person leaves the pager is no failure of belay's
			return nil
		}
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}

func pagerFor(w io.Writer, p *policy.Policy, lines int) *exec.Cmd {
	file, ok := w.(*os.File)
	if !ok {
		return nil
	}
	if _, height, err := term.GetSize(int(file.Fd())); err != nil || height == 0 || lines < height {
		return nil
	}
	argv := strings.Fields(cmp.Or(os.Getenv("PAGER"), "less"))
	if len(argv) == 0 {
		return nil
	}
	// The pager runs unconfined, so it must not be one that the model wrote.
	path, err := p.LookPath(argv[0])
	if err != nil {
		return nil
	}
	env := append(os.Environ(), "LESS="+cmp.Or(os.Getenv("LESS"), "FX")+" -R")
	argv[0] = path
	return host.Prepare(context.Background(), "", env, argv...)
}

// paintDiff colours a unified diff.
func paintDiff(text string) string {
	var b strings.Builder
	inHunk := false
	for line := range strings.Lines(text) {
		color := ""
		switch first := line[0]; {
		case first == '@':
			color, inHunk = "36", true
		case inHunk && first == '+':
			color = "32"
		case inHunk && first == '-':
			color = "31"
		case first != ' ' && first != '\\':
			color, inHunk = "1", false
		}
		if color != "" {
			line = "\x1b[" + color + "m" + strings.TrimSuffix(line, "\n") + "\x1b[0m\n"
		}
		b.WriteString(line)
	}
	return b.String()
}
