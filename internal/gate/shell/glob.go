package shell

import (
	"fmt"
	"strings"
)

const (
	maxGlobBytes   = 1024
	maxGlobChoices = 1024
)

// BoundGlob refuses a glob that would be costly to match: a matcher tries each
// choice that its braces multiply out to.
func BoundGlob(pattern string) error {
	if len(pattern) > maxGlobBytes {
		return fmt.Errorf("the glob is over the limit of %d bytes", maxGlobBytes)
	}
	choices := 1
	for group := range strings.SplitSeq(pattern, "{") {
		if choices *= strings.Count(group, ",") + 1; choices > maxGlobChoices {
			return fmt.Errorf("the braces of the glob give more than %d choices; simplify it", maxGlobChoices)
		}
	}
	return nil
}
