package config

import (
	"fmt"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"belay/internal/gate/shell"
)

// unknown warns of a key, and suggests its nearest sibling or, for a real key in
// the wrong table, its right place.
func (d *document) unknown(table, name string, siblings []string) {
	if len(d.warnings) >= maxWarnings {
		return
	}
	if table == "" {
		siblings = append(siblings, "profiles")
	}
	best, far := nearest(name, siblings)
	for _, f := range leaves(reflect.TypeFor[Settings]()) {
		if far <= 2 {
			break
		}
		if f.Name == name {
			best, far = f.Name+", above the first table", 0
		} else if strings.HasSuffix(f.Name, "."+name) || strings.HasSuffix(f.Name, "_"+name) {
			best, far = f.Name, 0
		}
	}
	key := join(table, name)
	d.warnings = append(d.warnings, fmt.Sprintf("%s: unknown key %s is ignored; the nearest known key is %s",
		d.source(key), display(key), best))
}

func builtinTools() []string {
	return strings.Fields("bash read write edit patch grep glob git python webfetch github task todo ask job skill exitplan access symbol toolsearch")
}

// checkTool warns of a rule that can never match, since its author relies on it.
func (d *document) checkTool(r *Rule) {
	known := builtinTools()
	for _, tool := range r.Tools() {
		if slices.Contains(known, tool) || strings.ContainsAny(tool, "*()") || strings.Contains(tool, "__") || len(d.warnings) >= maxWarnings {
			continue
		}
		best, _ := nearest(tool[:min(len(tool), 64)], known)
		d.warnings = append(d.warnings, fmt.Sprintf("%s: this rule matches nothing, since no tool is named %.64q; the nearest is %q", r.Source, tool, best))
	}
}

// nearest returns the candidate at the least edit distance from name.
func nearest(name string, candidates []string) (best string, distance int) {
	name = strings.ToLower(name)
	distance = math.MaxInt
	for _, c := range candidates {
		row := make([]int, len(c)+1)
		for j := range row {
			row[j] = j
		}
		for i := range len(name) {
			diagonal := row[0]
			row[0]++
			for j := range len(c) {
				if name[i] != c[j] {
					diagonal++
				}
				diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
			}
		}
		if row[len(c)] < distance {
			best, distance = c, row[len(c)]
		}
	}
	return best, distance
}

// checkString says what is wrong with s. It quotes s only where no key could
// have been pasted by mistake.
func checkString(tag reflect.StructTag, s string) string {
	if choices := strings.Fields(tag.Get("oneof")); len(choices) > 0 && !slices.Contains(choices, s) {
		return fmt.Sprintf("is %.24q, but must be one of: %s", s, strings.Join(choices, ", "))
	}
	switch is := tag.Get("is"); {
	case is == "variable" && s != "" && !isVariable(s):
		return "must be the name of an environment variable, such as MY_API_KEY, and never the key itself"
	case is == "glob":
		if err := shell.BoundGlob(s); err != nil {
			return "entry: " + err.Error()
		}
	case is == "url" && !isHTTP(s):
		return "must start with https:// or http:// and name a host"
	}
	return ""
}

// isVariable also refuses the long mixed-case words that keys are.
func isVariable(s string) bool {
	keyLike := len(s) >= 28 && s != strings.ToUpper(s) && strings.ContainsAny(s, "0123456789")
	return isWord(s) && (s[0] < '0' || s[0] > '9') && !keyLike
}

// IsPlainVariable is for a name that a person has just typed, where a key may have
// been pasted instead. It takes capitals alone, and refuses the long runs of
// capitals and digits that some keys are.
func IsPlainVariable(s string) bool {
	keyLike := func(word string) bool { return len(word) >= 16 && strings.ContainsAny(word, "0123456789") }
	return isVariable(s) && len(s) <= 64 && s == strings.ToUpper(s) && !slices.ContainsFunc(strings.Split(s, "_"), keyLike)
}

func isHTTP(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}
