package github

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// find gives the repository, and where a push would go.
func find(t testing.TB, api, config string) string {
	path := filepath.Join(t.TempDir(), "config")
	site, err := NewSite(api)
	if err != nil || os.WriteFile(path, []byte(config), 0o600) != nil {
		t.Fatal("cannot set up")
	}
	remotes, ok := FindRemotes(site, "/no/root", []string{path}, nil)
	if !ok {
		return "none"
	}
	target, err := site.Route(remotes.Own.Push)
	if err != nil {
		return remotes.Base.FullName() + " refused"
	}
	return fmt.Sprintf("%s %s token=%t", remotes.Base.FullName(), Show(target), sameOrigin(target, site.Web))
}

func origin(url string) string { return fmt.Sprintf("[remote \"origin\"]\n\turl = %s\n", url) }

func TestFindRemotes(t *testing.T) {
	const public, enterprise, local = "https://api.github.com", "https://ghe.test/api/v3/", "http://127.0.0.1:9"
	const usual = "o/r https://github.com/o/r.git token=true"
	for _, c := range [][3]string{
		{public, origin("https://github.com/o/r.git"), usual},
		{public, origin("https://me:pw@github.com/o/r.git"), usual},
		{public, origin("http://www.github.com/o/r.git"), usual},
		{public, origin("git@github.com:o/r.git"), usual},
		{public, origin("git@github.com-work:o/r.git"), usual},
		{public, origin("ssh://git@ssh.github.com:443/o/r.git"), usual},
		{public, "[alias]\n\tx = !a \\\\. b\n[url \"git@github.com:\"]\n\tinsteadOf = gh:\n" + origin("gh:o/r.git"), usual},
		{public, origin("https://lab.test/a/b") + "[remote \"hub\"]\r\n\tURL = \"https://github.com/o/r.git\" # mirror\r\n", usual},
		{public, origin("https://github.com/me/r") + "[remote \"upstream\"]\nurl = https://github.com/o/r", "o/r https://github.com/me/r token=true"},
		{public, origin("https://github.com/o/r") + "pushurl = https://lab.test/o/r", "o/r https://lab.test/o/r token=false"},
		{public, origin("https://github.com/o/r") + "[url \"/srv/\"]\npushInsteadOf = https://github.com/", "o/r /srv/o/r token=false"},
		{public, origin("https://github.com:8443/o/r"), "o/r https://github.com:8443/o/r token=false"},
		{public, origin("https://github.com/o/r") + "pushurl = git@lab.test:o/r", "o/r refused"},
		{public, origin("https://github.com.evil.test/o/r"), "none"},
		{public, origin("git@github.com-x.evil.test:o/r"), "none"},
		{public, origin("https://github.com@evil.test/o/r"), "none"},
		{public, origin("https://github.com/../user"), "none"},
		{public, origin("https://github.com/o/r%3Fx"), "none"},
		{public, origin("/srv/o/r.git"), "none"},
		{"https://api.corp.ghe.com", origin("corp@corp.ghe.com:o/r"), "o/r https://corp.ghe.com/o/r token=true"},
		{enterprise, origin("git@ghe.test:o/r"), "o/r https://ghe.test/o/r token=true"},
		{enterprise, origin("https://github.com/o/r"), "none"},
		{"http://ghe.test/api/v3", origin("http://ghe.test/o/r"), "o/r refused"},
		{local, origin("https://github.com/o/r"), "o/r https://github.com/o/r token=false"},
		{local, origin("http://127.0.0.1:9/o/r.git/"), "o/r http://127.0.0.1:9/o/r.git/ token=true"},
		{local, origin("http://127.0.0.1:10/o/r"), "o/r http://127.0.0.1:10/o/r token=false"},
		{local, origin("../o/r.git"), "o/r /no/o/r.git token=false"},
		{local, origin("ext::sh -c x/o/r"), "none"},
	} {
		if got := find(t, c[0], c[1]); got != c[2] {
			t.Errorf("%s with %q: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func FuzzRemote(f *testing.F) {
	f.Add("git@github.com:o/r.git")
	f.Add("https://github.com/o/r\n[url \"x\"]\ninsteadOf = h")
	f.Fuzz(func(t *testing.T, text string) {
		find(t, "https://api.github.com", origin(text))
		nextLink(text)
	})
}
