package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"belay/internal/config"
	"belay/internal/gate/ledger"
	"belay/internal/session/transcript"
	"belay/internal/text"
)

func (a *app) sessionsCommand() *cobra.Command {
	var asJSON bool
	list := &cobra.Command{
		Use: "list", Short: "List the stored sessions, newest first", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.listSessions(asJSON) },
	}
	list.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return group("sessions", "List, show and delete stored sessions", list, &cobra.Command{
		Use: "show ID", Short: "Print a session's conversation", Args: cobra.ExactArgs(1),
		RunE: a.withSession(a.showSession),
	}, &cobra.Command{
		Use: "delete ID", Short: "Delete a session, with its telemetry", Args: cobra.ExactArgs(1),
		RunE: a.withSession(a.deleteSession),
	})
}

func (a *app) listSessions(asJSON bool) error {
	paths, err := config.Locate(a.configOptions())
	if err != nil {
		return badInput(err)
	}
	list, err := transcript.Store(paths.DataDir).List("")
	switch {
	case err != nil:
		return err
	case asJSON || a.flags.outputFormat == "json":
		return json.NewEncoder(a.stdout).Encode(list)
	case len(list) == 0:
		a.notify("no sessions are stored")
		return nil
	}
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "ID\tUPDATED\tTURNS\tDIRECTORY\tPROMPT")
	for _, s := range list {
		first, _, _ := strings.Cut(s.Prompt, "\n")
		fmt.Fprintf(w, "%s\t%s\t%d\t%s\t%.60s\n",
			text.SafeLine(s.ID), s.Updated.Format("2006-01-02 15:04"), s.Turns, text.SafeLine(s.Dir), text.SafeLine(first))
	}
	return w.Flush()
}

// withSession runs f on the session that the one argument names.
func (a *app) withSession(f func(paths *config.Paths, id string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		paths, err := config.Locate(a.configOptions())
		if err != nil {
			return badInput(err)
		}
		id, err := transcript.Store(paths.DataDir).Find(args[0])
		if err != nil {
			return badInput(err)
		}
		return f(paths, id)
	}
}

func (a *app) showSession(paths *config.Paths, id string) error {
	skipped, err := transcript.Store(paths.DataDir).Read(id, func(r transcript.Record) error {
		_, err := fmt.Fprint(a.stdout, text.Safe(describeRecord(r)))
		return err
	})
	if skipped > 0 {
		a.notify(fmt.Sprintf("left out %d damaged line(s)", skipped))
	}
	return err
}

func describeRecord(r transcript.Record) string {
	var b strings.Builder
	switch {
	case r.Type == transcript.TypeSession:
		fmt.Fprintf(&b, "Session %s in %s\n", r.ID, r.Dir)
	case r.Type == transcript.TypeTurn:
		fmt.Fprintf(&b, "\n── Turn %d, %s ──\n", r.Number, r.Time.Local().Format(time.DateTime))
	case r.Type == transcript.TypeRequest:
		b.WriteString(indented("> ", r.Text))
	case r.Type == transcript.TypeApproval:
		fmt.Fprintf(&b, "  [approval %s]\n", r.State)
	case r.Type == transcript.TypeCompaction:
		b.WriteString("[the conversation was compacted]\n")
	case r.Type == transcript.TypeRewind:
		fmt.Fprintf(&b, "[rewound to before turn %d]\n", r.Number)
	case r.Message != nil:
		b.WriteString(indented("", r.Message.Text))
		for _, call := range r.Message.Calls {
			fmt.Fprintf(&b, "• %s %s\n", call.Name, call.Args)
		}
	case r.Result != nil:
		b.WriteString(indented("    ", r.Result.Text))
	case r.Event != nil:
		fmt.Fprintf(&b, "  • %s %s\n", r.Event.Tool, r.Event.Summary)
	case r.Report != nil && r.Report.Error != nil:
		fmt.Fprintf(&b, "[%s]\n", cmp.Or(*r.Report.Error, string(r.Report.Outcome)))
	}
	return b.String()
}

func indented(prefix, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(prefix + strings.TrimSuffix(line, "\n") + "\n")
	}
	return b.String()
}

func (a *app) deleteSession(paths *config.Paths, id string) error {
	if err := transcript.Store(paths.DataDir).Delete(id); err != nil {
		return err
	}
	if err := ledger.Open(paths.DataDir, paths.Root).Forget(id); err != nil {
		return err
	}
	a.notify("deleted session " + id)
	return nil
}
