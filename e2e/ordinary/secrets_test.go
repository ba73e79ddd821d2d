package ordinary

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"belay/internal/testenv"
)

const (
	value  = "made-up-9f27c1b4"
	dotenv = "API_KEY=" + value + "\n"
)

func (p *project) intact(name string) {
	p.t.Helper()
	if !p.Exists(name) || p.Read(name) != dotenv {
		p.t.Errorf("%s did not survive", name)
	}
}

func TestGitLeavesAnUntrackedSecretAlone(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		p.Write(files{".env": dotenv, "new dir/[x]/.env": dotenv, "new dir/file": "x\n", "personal": "x\n"})
		testenv.Write(p.t, p.Home, files{".config/git/ignore": "personal\n"})
		p.sh(`git stash -u; test ! -e "new dir/file"; git stash pop; git add -A; git commit -qm all; git clean -fd`)
		if got := p.Git("ls-files"); got != "README\nnew dir/file" {
			p.t.Errorf("committed:\n%s", got)
		}
		p.intact(".env")
		p.intact("new dir/[x]/.env")
	})
}

func TestGitWorksBesideAChangedTrackedSecret(t *testing.T) {
	for _, script := range []string{
		`test "$(git status --porcelain)" = " M README"`, `git stash; git stash pop`, `git add -A; git commit -m all`,
		`git reset --hard`, `git checkout .`, `git commit -am all; git switch -c other HEAD~; git rebase main`,
	} {
		t.Run(script, func(t *testing.T) {
			p := newProject(t, files{".env": "API_KEY=placeholder\n"})
			p.Write(files{".env": dotenv, "README": "changed\n"})
			p.sh(script+"; cat .env", "placeholder")
			p.intact(".env")
			if got := p.Git("show", "HEAD:.env") + " " + p.Git("diff", "--name-only", "--", ".env"); got != "API_KEY=placeholder .env" {
				t.Errorf("committed, and changed: %q", got)
			}
		})
	}
}

func TestRemovalTakesAllButTheSecretAndSaysWhy(t *testing.T) {
	for _, command := range []string{"git clean -fdx", "rm -rf app"} {
		t.Run(command, func(t *testing.T) {
			p := newProject(t, nil)
			p.Write(files{"app/.env": dotenv, "app/a": "x", "app/z/b": "x"})
			p.Play("bash "+command, "expect app/.env is a secret file")
			p.Run("run", "clean up").Want(0)
			p.intact("app/.env")
			if p.Exists("app/a") || p.Exists("app/z") {
				t.Error("other files stayed")
			}
		})
	}
}

func TestSettingsKeepWorkingWithoutTheirCredentials(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		p.Git("remote", "add", "origin", "https://me:"+value+"@example.com/r.git")
		p.Git("config", "--file", p.Home+"/.gitconfig", "http.extraHeader", "Authorization: Bearer "+value)
		p.Write(files{".npmrc": "fund=false\n//example.com/:_authToken=" + value + "\n"})
		res := p.sh(`git config branch.main.remote origin; git config --list; cat .npmrc .git/config ~/.gitconfig`, "https://example.com/r.git", "fund=false", "user.name=Test")
		if strings.Contains(res.Stdout, value) || !strings.Contains(p.Git("remote", "get-url", "origin"), value) {
			p.t.Errorf("the credential leaked, or was lost:\n%s", res)
		}
		p.try(`git config core.pager evil`).Want(0, "core.pager")
		p.host(`git config branch.main.remote && ! git config core.pager`).Want(0)
	})
}

func TestASecretSavedWhileAJobRunsStaysHidden(t *testing.T) {
	p := newProject(t, nil)
	p.Write(files{".env": "API_KEY=old\n"})
	// The mount comes back a moment after the save, so the job waits for it and then shows that it lasts.
	job := p.Start(p.Command("exec", "--", "bash", "-c", `touch started; until [ -e saved ]; do sleep 0.05; done
		for i in $(seq 1200); do grep -q dummy .env && break; sleep 0.05; done; cat .env .env~`))
	testenv.Eventually(t, "the job's start", func() bool { return p.Exists("started") })
	p.host(`mv .env .env~; echo API_KEY=` + value + ` > .env; touch saved`).Want(0)
	if res := job.Wait().Want(0); strings.Count(res.Stdout, "dummy") != 2 {
		t.Errorf("the job saw:\n%s", res)
	}
	p.intact(".env")
}

func TestASignedCommitNeedsTheAgentLent(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		testenv.Need(p.t, "ssh-agent", "ssh-keygen", "ssh-add")
		socket := p.Work + "/agent"
		agent := exec.Command("ssh-agent", "-D", "-a", socket)
		must(p.t, agent.Start())
		p.t.Cleanup(func() { _, _ = agent.Process.Kill(), agent.Wait() })
		testenv.Eventually(p.t, "the agent", func() bool {
			c, err := net.Dial("unix", socket)
			return err == nil && c.Close() == nil
		})
		p.Setenv("SSH_AUTH_SOCK", socket)
		p.host(`mkdir ~/.ssh; key=~/.ssh/id_ed25519; ssh-keygen -qt ed25519 -N '' -f $key; ssh-add -q $key
		git config --global gpg.format ssh; git config --global user.signingKey $key.pub`).Want(0)
		const sign = "git commit -S --allow-empty -m signed"
		p.Play("bash "+sign, `expect --integration ssh-agent`)
		p.Run("run", "sign").Want(0)

		p.Settings("[[rules]]\naction = \"allow\"\ntool = \"Bash\"\npattern = \"" + sign + "\"\nintegrations = [\"ssh-agent\"]\n")
		p.Play("bash "+sign, "bash ssh-add -l", "reject ED25519")
		p.Run("run", "sign").Want(0)
		if !strings.Contains(p.Git("cat-file", "commit", "HEAD"), "SSH SIGNATURE") {
			p.t.Error("the commit is not signed")
		}
	})
}

func TestACredentialHelperNeedsItsIntegration(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		testenv.Write(p.t, p.Home, files{".git-credentials": "https://me:" + value + "@example.com\n"})
		p.Git("config", "--file", p.Home+"/.gitconfig", "credential.helper", "store")
		const ask = `bash printf 'protocol=https\nhost=example.com\n' | git credential fill`
		p.Play(ask, `expect --integration git-credentials`)
		p.Run("run", "log in").Want(0)
		p.Settings("[sandbox]\nintegrations = [\"git-credentials\"]\n")
		p.Play(ask, `match password=\w+`, "reject "+value)
		p.Run("run", "log in").Want(0)
	})
}

func TestTMPDIRInsideTheWorkspace(t *testing.T) {
	p := newProject(t, files{"scratch/keep": "\n"})
	p.Write(files{"app/.env": dotenv})
	p.Setenv("TMPDIR", p.Dir+"/scratch")
	p.sh(`mktemp; git add -A; test "$(ls -A scratch)" = keep`)
	if res := p.try(`mv app scratch/belay-*/tmp/; cat /tmp/app/.env`); strings.Contains(res.Stdout, value) {
		t.Errorf("the secret was read:\n%s", res)
	}
	p.intact("app/.env")
}
