//go:build linux

package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A figure is a named measurement.
type figure struct {
	name  string
	value float64
	unit  string
}

func (f figure) String() string {
	digits := 0
	if f.value < 100 {
		digits = 1
	}
	return strings.TrimSpace(fmt.Sprintf("%s %.*f %s", f.name, digits, f.value, f.unit))
}

// median is the middle one of the samples, in milliseconds.
func median(name string, samples []time.Duration) figure {
	return figure{name, middle(samples).Seconds() * 1000, "ms"}
}

func middle[T time.Duration | float64](samples []T) T {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// pairedRatio is the median of each of ours over the one of theirs that ran beside
// it. A machine whose speed drifts moves that less than a ratio of two medians.
func pairedRatio(ours, theirs []time.Duration) float64 {
	ratios := make([]float64, len(ours))
	for i := range ours {
		ratios[i] = float64(ours[i]) / float64(theirs[i])
	}
	return middle(ratios)
}

// A line compares belay's figure with the best of the others.
type line struct {
	what   string
	ours   figure
	others []figure
	paired float64 // if set, the ratio to show in place of the figures'
	// ratio and limit are targets for ours: as a multiple of the best other, and
	// in its own unit. Zero is no target.
	ratio, limit float64
}

type table []line

func (t *table) add(l line) { *t = append(*t, l) }

// print writes the table as Markdown.
func (t table) print(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	defer w.Flush()
	fmt.Fprintln(w, "| Row\t| belay\t| Against\t| Ratio\t| Target\t| Holds\t|\n|---\t|---\t|---\t|---\t|---\t|---\t|")
	for _, l := range t {
		fmt.Fprintf(w, "| %s\t|\n", strings.Join(l.cells(), "\t| "))
	}
}

func (l line) cells() []string {
	var others, targets []string
	var ratio float64
	for _, f := range l.others {
		others, ratio = append(others, f.String()), max(ratio, l.ours.value/f.value)
	}
	ratio = cmp.Or(l.paired, ratio)
	var shown, verdict string
	holds := true
	if ratio > 0 {
		shown = fmt.Sprintf("%.2f×", ratio)
	}
	if ratio > 0 && l.ratio > 0 {
		targets, holds = append(targets, fmt.Sprintf("%.3g×", l.ratio)), ratio <= l.ratio
	}
	if l.limit > 0 {
		targets, holds = append(targets, fmt.Sprintf("%g %s", l.limit, l.ours.unit)), holds && l.ours.value <= l.limit
	}
	if !holds {
		verdict = "no"
	} else if len(targets) > 0 {
		verdict = "yes"
	}
	l.ours.name = ""
	return []string{l.what, l.ours.String(), strings.Join(others, ", "), shown, strings.Join(targets, ", "), verdict}
}
