package git

import (
	"os"
	"testing"

	"belay/internal/testenv"
)

func TestFindRoot(t *testing.T) {
	top := testenv.Dir(t)
	testenv.Write(t, top, map[string]string{
		".git/HEAD": "", "home/.git/HEAD": "", "home/plain/sub/a": "", "home/repo/.git/HEAD": "", "home/repo/sub/a": "",
		"home/repo/stray/.git/x": "", "home/repo/stray/sub/a": "", "home/linked/.git": "gitdir: x", "home/linked/sub/a": "", "beside/a": "",
	})
	testenv.Must(t, os.Symlink("home", top+"/alias"))
	for dir, want := range map[string]string{
		"home/plain/sub": "home/plain/sub", "home/repo/sub": "home/repo", "home/repo/stray/sub": "home/repo",
		"home/linked/sub": "home/linked", "beside": "beside",
	} {
		for _, home := range []string{"/home", "/alias"} {
			if got := FindRoot(top+"/"+dir, top+home); got != top+"/"+want {
				t.Errorf("from %s with the home %s: got %s, want %s", dir, home, got, want)
			}
		}
	}
}

func TestIsControl(t *testing.T) {
	for path, want := range map[string]bool{
		"/w/.git/config": true, "/w/.GIT/Hooks/x": true, "/w/.git/modules/a/b/config": true, "/w/.git/worktrees/x/commondir": true,
		"/common/config.worktree": true, "/common/modules/m/hooks/x": true, "/w/bare/hooks/update": true,
		"/w/config": false, "/w/hooks/x": false, "/w/.git/refs/heads/config": false, "/w/.git/modules/m/refs/heads/hooks": false,
		"/common/logs/refs/heads/config": false, "/commoner/config": false, "/w/.git/index": false,
	} {
		if got := IsControl(path, "/common", func(dir string) bool { return dir == "/w/bare" }); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}
