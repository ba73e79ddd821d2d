package cli

import "runtime/debug"

// A release sets these with the linker's -X flag.
var (
	release = "0.2.0"
	commit  = ""
)

// version names the release and the commit that this binary was built from.
func version() string {
	rev, modified := commit, ""
	if info, ok := debug.ReadBuildInfo(); ok && rev == "" {
		for _, s := range info.Settings {
			switch {
			case s.Key == "vcs.revision":
				rev = s.Value
			case s.Key == "vcs.modified" && s.Value == "true":
				modified = ", modified"
			}
		}
	}
	if rev == "" {
		rev = "unknown"
	}
	return release + " (commit " + rev[:min(len(rev), 12)] + modified + ")"
}
