package text

import (
	"fmt"
	"strings"
)

// MaxListed is how many items a sentence or a list names before it counts the rest.
const MaxListed = 20

// List names the first items on one line that is safe for a terminal.
func List(items []string) string {
	line := SafeLine(strings.Join(items[:min(len(items), MaxListed)], ", "))
	if len(items) > MaxListed {
		line += fmt.Sprintf(" and %d more", len(items)-MaxListed)
	}
	return line
}

// Size writes a number of bytes, as in "1.5 MiB".
func Size(n int64) string {
	size, unit := float64(n)/1024, "KiB"
	for _, next := range []string{"MiB", "GiB"} {
		if size >= 1024 {
			size, unit = size/1024, next
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + " " + unit
}
