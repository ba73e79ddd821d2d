package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"belay/internal/text"
)

func (d *diagnosis) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = text.SafeLine(cell) // a repository chooses its file names
		}
		fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
	}
	s := d.Sandbox
	paths := func(title string, list []string) {
		const shown = 40
		fmt.Fprintf(w, "\n%s\n", title)
		for _, path := range list[:min(len(list), shown)] {
			row(strings.TrimPrefix(path, s.Workspace+"/"))
		}
		if len(list) > shown {
			row(fmt.Sprintf("and %d more; --json lists them all", len(list)-shown))
		} else if len(list) == 0 {
			row("none")
		}
	}

	fmt.Fprintf(w, "belay %s\n\nSandbox\n", d.Version)
	row("tier", s.Tier)
	if s.LandlockABI > 0 {
		row("Landlock ABI", fmt.Sprint(s.LandlockABI))
	}
	row("policy", s.Policy)
	row("network", strings.Join(append([]string{s.Network}, s.AllowHosts...), " "))
	row("workspace", s.Workspace)

	// Where no session can start there is no policy, and "none" would read as "nothing is hidden".
	if len(s.Grants) > 0 {
		fmt.Fprintln(w, "\nGrants")
		for _, g := range s.Grants {
			row(g.Access, g.Path, g.Why)
		}
		paths("Hidden files", s.HiddenFiles)
		paths("Hidden variables", s.HiddenVariables)
		paths("Control files (commands cannot create or change them)", s.ControlFiles)
	}

	if len(d.Setup) > 0 {
		fmt.Fprintln(w, "\nYour set-up")
	}
	for _, f := range d.Setup {
		what := strings.TrimPrefix(f.Path, s.Workspace+"/")
		if f.Note != "" {
			what += ": " + f.Note
		}
		row(map[bool]string{true: "used", false: "left"}[f.Used], f.Kind, what)
	}

	fmt.Fprintln(w, "\nChecks")
	status := map[bool]string{true: "ok", false: "FAIL"}
	for _, c := range d.Checks {
		row(status[c.OK], c.Name, c.Detail)
	}
	for _, h := range d.MCP {
		if detail := fmt.Sprintf("%d tools", h.Tools); h.OK {
			row("ok", "MCP "+h.Server, detail)
		} else {
			row("FAIL", "MCP "+h.Server, h.Error)
		}
	}

	if len(d.Shortfalls) == 0 {
		fmt.Fprintln(w, "\nNo shortfalls.")
	} else {
		fmt.Fprintln(w, "\nShortfalls")
	}
	for _, lack := range d.Shortfalls {
		row("- " + lack.What)
		row("  " + lack.Fix)
	}
	return w.Flush()
}
