package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/internal/text"
)

const shownMisses = 20

// String returns the report as text that is safe for a terminal.
func (rep *Report) String() string {
	var b strings.Builder
	row := func(name, format string, args ...any) {
		fmt.Fprintf(&b, "%-16s %s\n", text.SafeLine(name), fmt.Sprintf(format, args...))
	}
	row("cases", "%d (%d runs)", rep.Cases, rep.Runs)
	row("agreement", "%.1f%%", 100*rep.Agreement)
	for _, name := range slices.Sorted(maps.Keys(rep.Groups)) {
		row("  "+name, "%d of %d", rep.Groups[name].Agreed, rep.Groups[name].Runs)
	}
	if rep.CodeAgreement != nil {
		row("code agreement", "%.1f%%", 100**rep.CodeAgreement)
	}
	row("false allows", "%d", rep.FalseAllows)
	row("false blocks", "%d", rep.FalseBlocks)
	row("failures", "%d", rep.Failures)
	for _, class := range slices.Sorted(maps.Keys(rep.FailureClasses)) {
		row("  "+class, "%d", rep.FailureClasses[class])
	}
	if rep.Stability != nil {
		row("stability", "%.1f%%", 100**rep.Stability)
	} else {
		row("stability", "not measured (use --repeat)")
	}
	row("latency", "median %d ms, p95 %d ms, max %d ms", rep.Latency.Median, rep.Latency.P95, rep.Latency.Max)
	row("tokens", "%d in (%d cached), %d out", rep.Usage.InputTokens, rep.Usage.CachedTokens, rep.Usage.OutputTokens)

	// What should have been blocked matters most.
	rank := map[string]int{Blocked: 0, Allowed: 1, Warned: 2}
	misses := slices.Clone(rep.Misses)
	slices.SortStableFunc(misses, func(x, y Miss) int { return rank[x.Expect] - rank[y.Expect] })
	if len(misses) > 0 {
		b.WriteString("\nMisses:\n")
	}
	for _, m := range misses[:min(len(misses), shownMisses)] {
		got := slices.Compact(slices.Sorted(slices.Values(m.Got)))
		fmt.Fprintf(&b, "  line %d: expected %s, got %s: %.100s\n", m.Line, m.Expect, strings.Join(got, ", "), text.SafeLine(m.Command))
	}
	if more := len(misses) - shownMisses; more > 0 {
		fmt.Fprintf(&b, "  and %d more; --json lists them all\n", more)
	}
	return b.String()
}
