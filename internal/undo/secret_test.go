package undo

import (
	"strings"
	"testing"
)

const password = "q7Zk2Vw9XmP4tR8sLc"

func TestNoSecretIsStored(t *testing.T) {
	const key = `printf -- '-----BEGIN PRIVATE KEY-----\n` + password + `\n' >`
	for name, c := range map[string]struct{ setup, damage string }{
		"by name":                           {"echo " + password + " | tee .env app/credentials.json", "echo " + password + " >.env.new"},
		"by content":                        {key + "tls.pem", "mv tls.pem notes"},
		"by settings":                       {"echo " + password + " >app/vault.txt", "touch app/vault.txt"},
		"a hard link":                       {"echo " + password + " >z.p12; ln z.p12 before", "ln z.p12 after; echo more >>after"},
		"a link from home":                  {"echo " + password + " >~/.netrc; ln ~/.netrc plain; " + key + "~/k; ln ~/k other", "true"},
		"a link's target":                   {"echo " + password + " >app/prod; ln -s app/prod .env", "true"},
		"a renamed parent":                  {"mkdir .kube; echo " + password + " >.kube/config", "mv .kube plain"},
		"a renamed secret":                  {"echo " + password + " >.env", "mv .env plain"},
		"git's credentials":                 {"git init -q; git remote add o https://me:" + password + "@example.com/r", "git config http.extraheader 'Authorization: Bearer " + password + "'"},
		"a file that scrubbing cannot edit": {`printf 'fund=false\r_authToken=` + password + `\r' >.npmrc`, "true"},
		"npm's token":                       {"echo //example.com/:_authToken=" + password + " >.npmrc", "true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "mkdir app; echo ordinary >app/main.go; "+c.setup)
			f.options.SecretDeny = []string{"vault.txt"}
			f.turn(c.damage, "touch one")
			f.turn("find . -type f -exec touch {} +; touch two")
			f.undo()
			f.undo()
			if f.stores(password) || !f.stores("ordinary") {
				t.Errorf("stored: the secret %v, the ordinary file %v", f.stores(password), f.stores("ordinary"))
			}
		})
	}
}

func TestASecretGoesBackWithItsParent(t *testing.T) {
	f := newFixture(t, "mkdir app; echo "+password+" >app/.env; echo x >app/x")
	before := f.picture()
	f.turn("mv app renamed; chmod 666 renamed/.env")
	after := f.picture()
	f.undo()
	f.matches("after undo", before)
	f.redo()
	f.matches("after redo", after)
}

func TestASecretIsNeitherRestoredNorRemoved(t *testing.T) {
	f := newFixture(t, "echo "+password+" >.env")
	f.turn("cp .env .env.bak; rm .env; echo plain >reuses-the-inode")
	f.says(f.undo(), "Not restored (secret): .env.", "(secret): .env.bak.")
	f.sh("test -s .env.bak; test ! -e reuses-the-inode")
}

func TestACommittedSecretComesBackFromGit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		f := newFixture(t, "git init -q --object-format="+format+"; echo "+password+" >.env; git add .; git commit -qm one")
		before := f.picture()
		f.turn("rm -rf .env .git")
		f.undo()
		f.matches("after undo", before)
		if f.stores(password) {
			t.Error("the secret was stored")
		}
	}
}

func TestCredentialsInGitsConfigSurviveUndo(t *testing.T) {
	f := newFixture(t, "git init -q; git remote add o https://me:"+password+"@example.com/r; git config http.extraheader 'Authorization: Basic "+password+"'")
	before := f.picture()
	for _, damage := range []string{"git remote add p ../p", "mkdir d; mv .git d"} {
		f.turn(damage)
		f.undo()
		f.matches("after undo", before)
	}
	f.turn("rm -rf .git")
	f.says(f.undo(), "without their credentials", ".git/config")
	f.says(f.sh("git remote get-url o"), "example.com/r")
}

func TestDiff(t *testing.T) {
	f := newFixture(t, project+"echo API_TOKEN="+password+" >.env")
	f.turn(`printf 'one\n\e[2Jnew\n' >a.txt; rm notes.txt; chmod 700 run.sh; ln -sf run.sh link; echo >$'\e]0;x\a'
		cp .env copy; echo OTHER=hidden >>.env; printf 'a\0b' >blob; rmdir empty; git branch -D other`)
	diff := f.diff()
	f.says(diff, "--- a/a.txt\n+++ b/a.txt\n", "\n-unstaged\n", "+++ /dev/null\n", "old mode 0750\nnew mode 0700", "+link to run.sh",
		"not shown: secret", "not shown: binary", "+API_TOKEN=[REDACTED]", "directory empty/ removed", ".git/refs/heads/other")
	for _, text := range []string{diff, f.status(), f.undo()} {
		if strings.ContainsAny(text, "\x1b\a") || strings.Contains(text, password) || strings.Contains(text, "hidden") {
			t.Errorf("unsafe: %q", text)
		}
	}
}
