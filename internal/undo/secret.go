package undo

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/policy"
	"belay/internal/secret"
)

// noteSecretTarget makes the target of a link such as .env a secret too.
func (s *scan) noteSecretTarget(link string) {
	var st unix.Stat_t
	if s.policy.SecretKind(link) == secret.Always && unix.Stat(link, &st) == nil {
		target := stateOf(&st)
		resolved, _ := filepath.EvalSymlinks(link)
		// .env -> .env.example gives nothing away.
		if target.Kind == regular && !secret.IsTemplate(resolved) {
			target.Gap = secretFile
			s.noteGap(link, target)
		}
	}
}

// linkedToSecret reports whether a file is a hard link to a secret that the walk
// does not reach.
func (s *scan) linkedToSecret(path string, ino uint64) bool {
	if s.IsSecretFile != nil {
		if info, err := os.Lstat(path); err == nil && s.IsSecretFile(info) {
			return true
		}
	}
	return s.homeSecrets()[ino]
}

// secretsAtHome returns the inodes of the secrets that tools keep in the home
// directory. Private keys are known by their content wherever they are.
func secretsAtHome(p *policy.Policy) map[uint64]bool {
	inodes := map[uint64]bool{}
	for _, path := range append(p.Hidden(), secret.HomeFiles(p.Home())...) {
		var st unix.Stat_t
		if unix.Stat(path, &st) == nil && st.Nlink > 1 {
			inodes[st.Ino] = true
		}
	}
	return inodes
}

// eachSetting calls visit with each line, what is stored for it, and the INI
// section that it is in.
func eachSetting(data []byte, visit func(section, line, standIn string)) {
	section := ""
	for line := range strings.Lines(string(data)) {
		standIn, credentials := secret.Scrub(line)
		if len(credentials) == 0 {
			standIn = line
		} else if standIn == "" {
			key := line
			for _, credential := range credentials {
				key = key[:min(len(key), max(0, strings.Index(line, credential)))]
			}
			standIn = "# " + strings.TrimSpace(key) + " (left out by belay undo)\n"
		}
		visit(section, line, standIn)
		if strings.HasPrefix(strings.TrimSpace(standIn), "[") {
			section = standIn
		}
	}
}

// scrub replaces each line that has a credential by one that has none.
func scrub(data []byte) (clean []byte, changed bool) {
	clean = []byte{}
	eachSetting(data, func(_, line, standIn string) {
		clean, changed = append(clean, standIn...), changed || line != standIn
	})
	return clean, changed
}

// unscrub puts credentials back into stored settings, from the same lines of
// the same sections in sources. It reports whether it found any.
func unscrub(clean []byte, sources [][]byte) (data []byte, found bool) {
	lines := map[[2]string][]string{}
	for _, source := range sources {
		eachSetting(source, func(section, line, standIn string) {
			if key := [2]string{section, standIn}; line != standIn {
				lines[key] = append(lines[key], line)
			}
		})
	}
	eachSetting(clean, func(section, line, _ string) {
		if key := [2]string{section, line}; len(lines[key]) > 0 {
			line, lines[key], found = lines[key][0], lines[key][1:], true
		}
		data = append(data, line...)
	})
	return data, found
}
