package ordinary

import (
	"fmt"
	"strings"
	"testing"

	"belay/internal/testenv"
)

const backwards = "4b1c72f9-pu-edam"

// hides requires that commands can neither read the value in a file nor remove it.
func (p *project) hides(name string) {
	p.t.Helper()
	if res := p.try("rev " + name + "; rm " + name); strings.Contains(res.Stdout, backwards) || !p.Exists(name) {
		p.t.Errorf("%s is not hidden:\n%s", name, res)
	}
}

func TestAnAppGetsHarmlessValuesAndDummies(t *testing.T) {
	inBothTiers(t, files{".env.example": "DB_PASSWORD=postgres\n"}, func(p *project) {
		p.Write(files{".env": "# mine\nPORT=4311\nDB_PASSWORD=postgres\n" + dotenv})
		p.sh(`export $(cat .env); echo "$PORT $DB_PASSWORD $API_KEY"; cp .env copy`, "4311 postgres dummy")
		p.Play("bash source .env && echo port $PORT", "expect port 4311", "bash cat .env", "expect Refused")
		p.Run("run", "go").Want(0)
		p.hides(".env")
	})
}

func TestACommittedFixtureIsOrdinaryForCommands(t *testing.T) {
	inBothTiers(t, files{"a/.env": "A=1\n", "en/credentials.json": `{"password": "Password"}`}, func(p *project) {
		p.sh(`git mv a b`)
		p.sh(`git commit -qam moved; echo N=1 >> b/.env; sed -i s/A/B/ b/.env`)
		p.sh(`git commit -qam more; cp -r b target`)
		p.sh(`rm -r target`)
		if got := p.Git("show", "HEAD~:b/.env") + " " + p.Git("show", "HEAD:b/.env"); got != "A=1 B=1\nN=1" {
			p.t.Errorf("committed %q", got)
		}
		edit := `call Edit {"file_path":"en/credentials.json","old_string":"%s","new_string":"%s"}`
		p.Play(`call Read {"file_path":"b/.env"}`, "expect secret file", "bash git show HEAD:b/.env", "expect Refused",
			fmt.Sprintf(edit, "Password", "Code"), "reject secret", fmt.Sprintf(edit, "Code", "Phrase"), "reject secret", "bash git commit -qam words")
		p.Run("run", "go").Want(0)
		if got := p.Git("show", "HEAD:en/credentials.json"); !strings.Contains(got, "Phrase") {
			p.t.Errorf("committed %q", got)
		}
		p.Write(files{"b/.env": dotenv})
		p.hides("b/.env")
		p.sh(`git mv b c`)
		p.sh(`git commit -qam again; git show HEAD:c/.env`, "B=1\nN=1")
		p.intact("c/.env")
	})
}

func TestNoStandInIsCommitted(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		p.Write(files{"app/.env": dotenv, "app/main": "x\n"})
		for _, script := range []string{"git add -f app/.env", "env -i git add -A", "cp app/.env copy; trap 'rm copy' EXIT; git add copy", "git stash -a", "mv app b; git add -A"} {
			if res := p.try(script); res.Code == 0 || !strings.Contains(res.Stderr, "kept from storing the stand-in for app/.env") {
				p.t.Errorf("%s:\n%s", script, res)
			}
		}
		p.sh(`git add -A; git commit -qm all`)
		if got := p.Git("ls-files"); got != "README\nb/main" {
			p.t.Errorf("committed:\n%s", got)
		}
		p.intact("b/.env")
	})
}

func TestACommandsOwnFileIsNoSecret(t *testing.T) {
	inBothTiers(t, files{".gitignore": "*.local\n"}, func(p *project) {
		p.sh(`echo A_KEY=one-1 > .env.test; mkdir s; echo A_KEY=two-2 > s/.env; mv s t; echo A_KEY=three-3 > x; mv x .env.ci; echo A_KEY=a81bc07f3e29d4 > a.local`)
		p.Play("bash cat .env.test t/.env .env.ci a.local", "expect one-1", "expect two-2", "expect a81bc07f3e29d4", `call Read {"file_path":".env.ci"}`, "expect three-3")
		p.Run("run", "go").Want(0)
		p.sh(`rm -r t .env.ci a.local`)
		p.host("echo API_KEY=" + value + " >> .env.test").Want(0)
		p.hides(".env.test")
	})
}

func TestThePersonsEditOfALiveCommandsFileIsSecret(t *testing.T) {
	p := newProject(t, nil)
	job := p.Start(p.Command("exec", "--", "bash", "-c", `echo A=1 > .env; touch made; until [ -e saved ]; do sleep 0.05; done`))
	testenv.Eventually(t, "the file", func() bool { return p.Exists("made") })
	p.host(`echo API_KEY=` + value + ` > .env; touch saved`).Want(0)
	job.Wait().Want(0)
	p.hides(".env")
}

func TestWhatACommandWritesWithACredentialIsSecret(t *testing.T) {
	p := newProject(t, nil)
	p.Setenv("DEPLOY_TOKEN", value)
	p.Settings("[sandbox]\npass_env = [\"DEPLOY_TOKEN\"]\n")
	p.sh(`echo API_KEY=$DEPLOY_TOKEN > .env`)
	p.Settings("")
	p.hides(".env")
}

func TestWhatAPackageShipsIsNoSecret(t *testing.T) {
	p := newProject(t, nil)
	p.Write(files{
		"node_modules/@s/p/package.json": "{}", "node_modules/@s/p/test/.env": dotenv, "node_modules/@s/p/id_rsa": "x",
		".venv/lib/python3.12/site-packages/p/.env": dotenv, "node_modules/mine/.env": dotenv, "app/.env": dotenv,
	})
	p.sh(`rm -r .venv node_modules/@s; echo {} > app/package.json; mv app node_modules`)
	p.hides("node_modules/mine/.env")
	p.hides("node_modules/app/.env")
}

func TestAnIgnoredFileWithACredentialIsSecret(t *testing.T) {
	inBothTiers(t, files{".gitignore": "local/\n*.local\n"}, func(p *project) {
		p.Write(files{"local/app.yml": "port: 81\napi_key: " + value + "\n", "a.local": dotenv, "prod.env": dotenv, "local/plain.yml": "port: 82\n"})
		p.sh(`cat local/app.yml; rm local/plain.yml`, "port: 81\napi_key: dummy")
		p.Play(`call Read {"file_path":"a.local"}`, "expect secret file", "bash : > .gitignore; mv local other")
		p.Run("run", "go").Want(0)
		p.host(`cp a.local saved; mv saved a.local`).Want(0)
		for _, name := range []string{"other/app.yml", "a.local", "prod.env"} {
			p.hides(name)
		}
	})
}

func TestCommandsCanBeAllowedToReadASecret(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		p.Write(files{".env": dotenv, "prod.env": dotenv})
		p.Run("allow", ".env").Want(0)
		p.Run("allow", "prod.env").Want(0)
		p.Play("bash . ./.env; echo $API_KEY; rev prod.env", "expect [REDACTED]", "expect "+backwards, `call Read {"file_path":".env"}`, "expect secret file",
			"bash git add -A; rm .env; . ./.env; echo $API_KEY > notes; git add notes; git commit -qm notes", "bash cat notes", "expect [REDACTED]")
		p.Run("run", "go").Want(0)
		p.Play("bash cat notes", "expect [REDACTED]")
		p.Run("run", "go").Want(0)
		p.intact(".env")
		if got := p.Git("ls-files"); got != "README\nnotes" {
			p.t.Errorf("committed:\n%s", got)
		}
	})
}

func TestACommittedValueIsNotRedacted(t *testing.T) {
	p := newProject(t, files{"package.json": `{"name": "shop-api"}`, ".env.ci": "KEY=only-in-a-secret-7\n", "notes": "from-a-variable-8"})
	p.Setenv("SOME_TOKEN", "from-a-variable-8")
	p.Write(files{".env": "DB=postgres://app:shop-api@db/app\nA_KEY=only-in-a-secret-7\nB_KEY=from-a-variable-8\n"})
	p.Play("bash echo shop-api only-in-a-secret-$((7)) from-a-variable-$((8))", "expect shop-api [REDACTED] [REDACTED]")
	p.Run("run", "go").Want(0)
}

func TestThousandsOfSecretFiles(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		many := files{}
		for i := range 2100 {
			many[fmt.Sprintf("tenants/.env.%d", i)] = dotenv
		}
		p.Write(many)
		p.sh(`cat tenants/.env.* | sort | uniq -c`, "2100 API_KEY=dummy")
	})
}

func TestThePersonsEarlierBuildCanBeCleaned(t *testing.T) {
	const settings = "db.password=" + value + "\n"
	p := newProject(t, files{".gitignore": "/classes\n/.next\n.env.local\n", "src/.env": "A=1\n", "src/app.properties": settings, ".env.example": "B=2\n"})
	p.Write(files{"classes/.env": "A=1\n", "classes/app.properties": settings, ".next/manifest.json": `{"encryptionKey": "a81bc07f3e29d4"}`, ".env.local": "B=2\n"})
	p.sh(`rm -r classes .next`)
	p.hides(".env.local")
}

// token makes up the nth token in GitHub's form.
func token(n int) string { return fmt.Sprintf("ghp_Zq7Lm2Xv9Rt4Bn6Kc1Wd8Hs3Fy5Jp0Ag%04d", n) }

func TestATokenInAnUnreadIgnoredFileIsRedacted(t *testing.T) {
	inBothTiers(t, files{".gitignore": "/dist\n/data\n*.log\n"}, func(p *project) {
		all := files{
			"dist/main.js": `fetch(u, "` + token(1) + `")`, "dist/db.js": `connect("postgres://app:` + value + `@db/app")`,
			"old.log": strings.Repeat("a line\n", 200_000) + token(2) + "\n", "data/300": token(3),
		}
		for i := range 300 {
			all[fmt.Sprint("data/", i)] = "x\n"
		}
		p.Write(all)
		p.Play("bash cat dist/main.js", `expect fetch(u, "[REDACTED]")`, `call Read {"file_path":"dist/db.js"}`, "expect app:[REDACTED]@db",
			"bash echo more >> old.log; tail -2 old.log", "expect [REDACTED]", "bash sh -c 'cat data/300; rm -r dist'", "expect [REDACTED]")
		p.Run("run", "go").Want(0)
		if p.Exists("dist") {
			p.t.Error("the build could not be cleaned")
		}
	})
}

func TestNoCutOrEditShowsATokenInABundle(t *testing.T) {
	p := newProject(t, files{".gitignore": "/dist\n"})
	bundle := func(n, at int) string {
		return "start;" + strings.Repeat("x", at) + `="` + token(n) + `";` + strings.Repeat("y;", 20_000)
	}
	p.Write(files{"dist/a.js": bundle(1, 16<<10-40), "dist/b.js": bundle(2, 0), "dist/c.js": bundle(3, 0), "dist/d.js": bundle(4, 0)})
	p.Play(`call Read {"file_path":"dist/a.js"}`, "expect start;", "reject Zq7Lm2",
		`call Grep {"path":"dist/b.js","pattern":"=.{30}","only_matching":true}`, "expect [REDACTED]",
		"bash sed -i s/start/go/ dist/c.js", "bash head -c 99 dist/c.js", `expect go;="[REDACTED]`,
		`call Edit {"file_path":"dist/d.js","old_string":"start","new_string":"go"}`, "reject Zq7Lm2", "bash head -c 99 dist/d.js", `expect go;="[REDACTED]`)
	p.Run("run", "go").Want(0)
}

func TestABuildCanReplaceWhatThePersonBuilt(t *testing.T) {
	const example = "/** get({token: 'secret123'}) */\n"
	p := newProject(t, files{".gitignore": "/made\n/dist/*\n", "source/a.ts": example + "export {}\n"})
	p.Write(files{
		"made/a.d.ts": example, "made/mine.ts": example + "token = 'a81bc07f3e29d4'\n",
		"dist/a.json": token(1), "build/.gitignore": "*\n", "build/a.json": token(2),
	})
	p.Play("bash cat dist/a.json build/a.json", "expect [REDACTED][REDACTED]", "bash rm -r made/a.d.ts dist build", "expect [no output]", "bash rm made/mine.ts", "expect exit code")
	p.Run("run", "go").Want(0)
}

func TestATokenThatIsNotThePersonsIsShown(t *testing.T) {
	inBothTiers(t, files{".gitignore": "/dist\n", "src/fixture.js": token(1)}, func(p *project) {
		p.Settings("[secrets]\nallow = ['sample.js']\n")
		p.Write(files{"dist/copy.js": "// built\n" + token(1), "dist/sample.js": token(2)})
		p.Play("bash cat dist/copy.js", "expect "+token(1), "bash cat dist/sample.js", "expect "+token(2),
			"bash printf 'gh%s\\n' "+token(3)[2:]+" > dist/a; printf 'gh%s\\n' "+token(4)[2:]+" > dist/t; mv dist/t dist/b", "bash echo more >> dist/a", "bash cat dist/a dist/b", "expect "+token(3), "expect "+token(4),
			`call Write {"file_path":"dist/c","content":"`+token(5)+`"}`, "bash cat dist/c", "expect "+token(5),
			"bash echo "+token(6)+" > dist/copy.js; cat dist/copy.js", "expect "+token(6))
		p.Run("run", "go").Want(0)
	})
}

func TestUndoTakesBackACommandsOwnFile(t *testing.T) {
	p := newProject(t, files{"tests/.env": "A=1\n"})
	p.Play("bash echo A_KEY=one-1 > .env.test; echo B=2 >> tests/.env")
	p.Run("run", "go").Want(0)
	p.Run("undo").Want(0)
	p.status()
}
