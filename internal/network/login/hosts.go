package login

import (
	"cmp"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A site is a host, with its port if one is written. Its scheme may be unknown.
type site struct{ scheme, host string }

// settings are the files of one tool.
type settings struct {
	files   map[string]string
	address *regexp.Regexp
}

func newSettings(files map[string]string) *settings {
	// npm and Yarn leave the scheme out.
	return &settings{files, regexp.MustCompile(`(?:([a-z0-9]+):|^|[\s"'_])//(?:[^/\s"']*@)?(\[[0-9a-fA-F:]+\](?::\d+)?|[\w-][\w.-]*(?:(?::|%3[aA])\d+)?)`)}
}

func (s *settings) sitesIn(text string) (sites []site) {
	for _, match := range s.address.FindAllStringSubmatch(text, -1) {
		sites = append(sites, site{match[1], strings.ToLower(unescapePort(match[2]))})
	}
	return sites
}

// plain reports whether the user wrote this host with http.
func (s *settings) plain(at site) bool {
	for _, text := range s.files {
		if at.scheme == "" && slices.Contains(s.sitesIn(text), site{"http", at.host}) {
			return true
		}
	}
	return at.scheme == "http"
}

func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#' || line[0] == ';'
}

// sitesUsing returns the sites of the lines that read a variable.
func (s *settings) sitesUsing(variable string) (sites []site) {
	for _, text := range s.files {
		lines := slices.Collect(strings.Lines(text))
		for i, line := range lines {
			if !isComment(line) && strings.Contains(line, "${"+variable+"}") {
				sites = append(sites, s.sitesAt(lines, i)...)
			}
		}
	}
	return sites
}

// sitesAt returns the sites that a line belongs to: its own, or those of its INI or
// TOML section in any of the files, or those of the YAML blocks around it.
func (s *settings) sitesAt(lines []string, at int) []site {
	if sites := s.sitesIn(lines[at]); len(sites) > 0 {
		return sites
	}
	for _, line := range slices.Backward(lines[:at]) {
		if header := strings.TrimSpace(line); strings.HasPrefix(header, "[") {
			return append(s.sitesIn(header), s.section(header)...)
		}
	}
	depth := func(i int) int { return len(lines[i]) - len(strings.TrimLeft(lines[i], " \t")) }
	for {
		parent, end := at, at
		for parent >= 0 && (isComment(lines[parent]) || depth(parent) >= depth(at)) {
			parent--
		}
		for end < len(lines) && (isComment(lines[end]) || depth(end) >= depth(at)) {
			end++
		}
		var sites []site
		for i := parent + 1; i < end; i++ {
			if depth(i) == depth(at) {
				sites = append(sites, s.server(lines[i])...)
			}
		}
		if len(sites) > 0 || parent < 0 {
			return sites
		}
		if sites = s.sitesIn(lines[parent]); len(sites) > 0 {
			return sites
		}
		if key := strings.Trim(lines[parent], " \r\n:\"'"); depth(parent) == 0 && strings.Contains(key, ".") {
			return []site{{"https", key}} // as in gh's hosts.yml
		}
		at = parent
	}
}

func (s *settings) section(header string) (sites []site) {
	for _, text := range s.files {
		inside := false
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
				inside = line == header
			} else if inside {
				sites = append(sites, s.server(line)...)
			}
		}
	}
	return sites
}

// server returns the site in a line that says which server its neighbours are for.
func (s *settings) server(line string) []site {
	key := strings.ToLower(strings.TrimSpace(line[:max(0, strings.IndexAny(line, "=:"))]))
	if slices.Contains([]string{"registry", "repository", "index", "url", "npmregistryserver", "npmpublishregistry"}, key) {
		return s.sitesIn(line)
	}
	return nil
}

// Hosts returns each host:port that the text of a tool's settings leads to, in URLs,
// in Maven's and Gradle's proxies, and as netrc's machines. Comments do not count.
func Hosts(text string) (hosts []string) {
	text = regexp.MustCompile(`(?s)<!--.*?-->|(?m:^[ \t]*[#;][^\n]*)|(?:xmlns(?::\w+)?|schemaLocation)="[^"]*"`).ReplaceAllString(text, "")
	for _, at := range newSettings(nil).sitesIn(text) {
		if _, _, err := net.SplitHostPort(at.host); err == nil {
			hosts = append(hosts, at.host)
		} else if at.scheme == "http" {
			hosts = append(hosts, at.host+":80")
		} else {
			hosts = append(hosts, at.host+":443")
		}
	}
	proxies := regexp.MustCompile(`<host>\s*([\w.-]+)\s*</host>\s*<port>\s*(\d+)|proxyHost\s*=\s*([\w.-]+)\s+\S*proxyPort\s*=\s*(\d+)|\bmachine\s+([\w.-]+)`)
	for _, match := range proxies.FindAllStringSubmatch(text, -1) {
		hosts = append(hosts, match[1]+match[3]+match[5]+":"+cmp.Or(match[2], match[4], "443"))
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// CAFiles returns the files of roots that the text of a tool's settings names.
func CAFiles(text string) (paths []string) {
	for line := range strings.Lines(text) {
		i := strings.IndexAny(line, "=:")
		if i > 0 && slices.Contains([]string{"cafile", "cert", "cainfo", "sslcainfo", "httpscafilepath", "ssl_verify"}, strings.ToLower(strings.TrimSpace(line[:i]))) {
			paths = append(paths, strings.Trim(line[i+1:], " \t\r\n\"'"))
		}
	}
	return paths
}

// SSHHosts returns the servers in ssh's config and known_hosts. A hashed name stays hashed.
func SSHHosts(files map[string]string) (hosts []string) {
	for path, text := range files {
		for line := range strings.Lines(text) {
			words := strings.Fields(strings.Replace(line, "= ", " ", 1))
			switch {
			case isComment(line) || len(words) < 2:
			case strings.EqualFold(words[0], "HostName"):
				hosts = append(hosts, words[1])
			case filepath.Base(path) == "known_hosts" && words[0][0] == '|':
				hosts = append(hosts, strings.Fields(line)[0])
			case filepath.Base(path) == "known_hosts":
				for name := range strings.SplitSeq(words[0], ",") {
					if name != "" && name[0] != '[' {
						name = net.JoinHostPort(name, "22")
					}
					hosts = append(hosts, name)
				}
			}
		}
	}
	return hosts
}
