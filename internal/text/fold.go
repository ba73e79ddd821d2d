package text

import (
	"slices"
	"strings"
)

// Fold shortens a list of files for a summary. Those that output names come last, and
// several under one of its directories, which end in a slash, become one item.
func Fold(files, output []string) (items []string) {
	groups := map[string][]string{}
	for _, root := range output {
		groups[root] = nil
	}
	var order []string
	for _, file := range files {
		root := file
		for i := 0; ; {
			next := strings.IndexByte(file[i:], '/')
			if next < 0 {
				break
			}
			i += next + 1
			if _, ok := groups[file[:i]]; ok {
				root = file[:i]
				break
			}
		}
		if members, ok := groups[root]; !ok {
			items = append(items, file)
		} else if groups[root] = append(members, file); members == nil {
			order = append(order, root)
		}
	}
	slices.Sort(order)
	for _, root := range order {
		if members := groups[root]; len(members) == 1 {
			items = append(items, members[0])
		} else {
			items = append(items, root+" ("+Count(len(members), "file")+")")
		}
	}
	return items
}
