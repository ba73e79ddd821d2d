package secret

import (
	"strings"
)

// Scrub returns a tool's settings (INI, TOML, YAML, properties, git's or Maven's) without their credentials,
// and those credentials. A value that only names a variable stays.
func Scrub(text string) (clean string, credentials []string) {
	var b strings.Builder
	for line := range strings.Lines(text) {
		line, inURLs := StripURLs(line)
		line, inElements := stripElements(line)
		credentials = append(append(credentials, inURLs...), inElements...)
		if value := credentialIn(line); value != "" {
			credentials = append(credentials, value, value[strings.LastIndexByte(value, ' ')+1:])
			if header, _, ok := strings.Cut(line, "]"); ok && strings.HasPrefix(strings.TrimSpace(line), "[") {
				b.WriteString(header + "]\n")
			}
			continue
		}
		b.WriteString(line)
	}
	return b.String(), credentials
}

// CanScrub reports whether Scrub leaves no credential in content. It edits ASCII lines, so it misses those in UTF-16.
func CanScrub(content []byte) bool {
	clean, _ := Scrub(string(content))
	return !Settings.IsSecret([]byte(clean))
}

// credentialIn returns the value of a line that assigns a credential.
func credentialIn(line string) string {
	line = strings.TrimLeft(line, " \t#;")
	if strings.HasPrefix(line, "[") {
		_, line, _ = strings.Cut(line, "]")
	}
	name, value, ok := cutAssignment(line)
	if !ok && strings.HasPrefix(line, `"`) {
		name, value, ok = strings.Cut(line, `" `) // .yarnrc
	}
	name = strings.ToLower(strings.Trim(name[strings.LastIndexAny(name, ":/")+1:], " \t\""))
	value = strings.Trim(value, " \t\r\n\"'")
	switch {
	case !ok, strings.ContainsAny(name, " <"), value == "", value == "true", value == "false", strings.HasPrefix(value, "${"):
	case name == "signingkey", name == "auth-type", name == "credential-provider", name == "global-credential-providers":
	case name == "helper":
		if _, password, ok := strings.Cut(value, "password="); ok && !strings.HasPrefix(password, "$") {
			password, _, _ = strings.Cut(password, ";")
			return strings.Trim(password, ` \"'`)
		}
	case secretKey(name), name == "npmauthident", strings.HasSuffix(name, "smtppass"):
		return value
	}
	return ""
}

func stripElements(line string) (clean string, credentials []string) {
	for _, tag := range []string{"password>", "passphrase>"} {
		var b strings.Builder
		for {
			before, rest, opened := strings.Cut(line, "<"+tag)
			value, after, closed := strings.Cut(rest, "</"+tag)
			if !opened || !closed {
				break
			}
			if value != "" && !strings.HasPrefix(value, "${") {
				credentials, value = append(credentials, value), ""
			}
			b.WriteString(before + "<" + tag + value + "</" + tag)
			line = after
		}
		line = b.String() + line
	}
	return line, credentials
}
