package manual_test

import (
	"path/filepath"
	"regexp"
	"strings"

	"belay/internal/llm/script"
	"belay/internal/testenv"
)

const localServer = "http://127.0.0.1:8080/v1"

func settings(r *reader) {
	// With a key, init looks for no server on this machine.
	r.Setenv("ANTHROPIC_API_KEY", madeUpKey)
	testenv.Write(r.t, r.Config, files{"settings.toml": ""})
	r.run("belay init").Want(0, "claude-sonnet-5-5")
	r.run("--provider openai").Want(0, `default model is "gpt-6-luna"`)
	r.run("--base-url", localServer, r.Model.URL()).Want(0, `default model is "qwen3"`)
	r.run("config show").Want(0, "claude-sonnet-5-5", "gpt-6-luna", "qwen3", "settings.toml")
	r.turn("say Hello.")
	r.require(r.last().Model == "qwen3", "the last model to be added is the default")

	testenv.Write(r.t, r.Home, files{"lib/old": ""})
	r.standIn("terraform")
	r.settings(r.block("[profiles.offline]", localServer, r.Model.URL()))
	r.Play("bash terraform plan", "expect deny rule", "bash touch ../lib/new")
	r.Run("run", "--profile", "offline", "go").Want(0)
	r.require(r.Exists("../lib/new") && !r.last().Offers("WebFetch"), "the grant and the profile apply")
}

func models(r *reader) {
	r.Setenv("ANTHROPIC_API_KEY", madeUpKey)
	r.settings(r.block("[[models]]", localServer, r.Model.URL(), "https://api.anthropic.com", strings.TrimSuffix(r.Model.URL(), "/v1")))
	r.Play("say One.", "say Two.")
	r.Run("run", "--model", "local", "go").Want(0, "One.")
	r.require(r.last().API == script.Chat && r.last().Header.Get("Authorization") == "", "the local server gets no key")
	r.Run("run", "--model", "hosted", "go").Want(0, "Two.")
	sent := r.last()
	r.require(sent.API == script.Anthropic && sent.Header.Get("X-Api-Key") == madeUpKey, "the hosted one gets its key")
	r.require(strings.Contains(sent.Body, `"effort":"medium"`), "the effort is sent")
	r.run("belay models").Want(0, "* local", "32768", "hosted")
	r.Play("say Three.")
	r.run("--effort high").Want(0, "Three.")
	r.require(strings.Contains(r.last().Body, `"effort":"high"`), "the flag replaces the effort")
	r.run("--max-cost").Want(3, "price = {input = 3, output = 15}")

	r.Setenv("AWS_BEARER_TOKEN_BEDROCK", madeUpKey)
	testenv.Write(r.t, r.Work, files{"bin/az": "#!/bin/sh\necho " + madeUpKey, "bin/gcloud": "#!/bin/sh\necho " + madeUpKey})
	gateways := r.block("api_key_command")
	r.settings(gateways)
	r.Run("models", "--json").Want(0, `"api": "responses"`)
	r.settings(regexp.MustCompile(`https://[^/]*(api\.aws|openai\.azure\.com|googleapis\.com)`).ReplaceAllString(gateways, strings.TrimSuffix(r.Model.URL(), "/v1")))
	for _, name := range []string{"bedrock", "azure", "vertex"} {
		r.Play("say Hello.")
		r.Run("run", "--model", name, "--max-cost", "1", "go").Want(0, "Hello.", "cost $0.0")
		r.require(strings.HasSuffix(r.last().Header.Get("Authorization")+r.last().Header.Get("X-Api-Key"), madeUpKey), name+" gets its key")
	}
}

func sandbox(r *reader) {
	testenv.Need(r.t, "make")
	r.Commit(files{"Makefile": "test:\n\t@echo passed\n"})
	r.run("belay doctor").Want(0, "tier", "Grants", "Hidden files", "Hidden variables")
	r.run("make test").Want(0, "passed")
	tm := r.terminal(r.take(true, "-- bash"))
	tm.Send("cat Makefile")
	tm.Await("@echo passed")
	tm.Send("exit")
	tm.Ends(0)

	testenv.Write(r.t, r.Home, files{"lib/old": "", "bin/deploy": "#!/bin/sh\necho deployed\n", "bin/other": "", "out/old": ""})
	r.settings(r.block("read_only"))
	r.Run("exec", "--", "sh", "-c", "touch ../lib/new ~/out/new && ! cat ~/bin/other && ~/bin/deploy").Want(0, "deployed")
	r.require(r.Exists("../lib/new") && r.Exists("../out/new"), "the writable grants apply")

	r.run("belay cache list").Want(0)
	r.run("belay cache prune", " [--all]", "").Want(0)

	testenv.Write(r.t, r.Home, files{"datasets/rows": "1,2\n"})
	for _, grant := range []string{"~/datasets", "--write ../assets", "--host db", "--integration gh"} {
		r.run("belay allow "+grant).Want(0, "Allowed")
	}
	r.Run("exec", "--", "sh", "-c", "touch ../assets/new && cat ~/datasets/rows").Want(0, "1,2")
	r.run("belay allow --list").Want(0, "db.example.com:5432")
	r.run("belay allow --revoke").Want(0, "Revoked")
	r.Run("exec", "--", "touch", "../assets/new").Want(1)

	r.Write(files{".env.test": "allowed\n", "testdata/.env": "allowed\n", "prod.sqlite": "denied\n", "vault/a": "denied\n"})
	r.settings(r.block("[secrets]"))
	r.turn(call("Read", "file_path", ".env.test"), "expect allowed", call("Read", "file_path", "testdata/.env"), "expect allowed",
		call("Read", "file_path", "prod.sqlite"), "expect secret", call("Read", "file_path", "vault/a"), "expect secret")
}

func rules(r *reader) {
	r.standIn("terraform")
	r.settings(r.block("terraform plan *"))
	r.turn("bash terraform plan -out p", "expect ran terraform plan", "bash terraform destroy", "expect deny rule",
		call("Write", "file_path", "migrations/1.sql", "content", "x"), "expect approval")
	r.require(!r.Exists("migrations"), "a rule on Edit holds for Write")

	remote := filepath.Join(r.Work, "remote.git")
	r.Git("init", "-q", "--bare", remote)
	r.Git("remote", "add", "origin", remote)
	r.settings(r.block("git push origin main") + "[sandbox]\nwritable = ['" + remote + "']\n")
	r.turn("bash git push origin main:other", "expect Refused", "bash git push origin main", "expect new branch")

	r.Write(files{".belay/settings.toml": "[limits]\ncheckpoint_bytes = 123456789\n"})
	applies := func() bool { return strings.Contains(r.Run("config", "show").Want(0).Stdout, "123456789") }
	r.run("belay trust").Want(0, "checkpoint_bytes")
	r.require(applies(), "trust applies the project's settings")
	r.Write(files{".belay/settings.toml": "# changed\n" + r.Read(".belay/settings.toml")})
	r.require(!applies(), "a change ends the trust")
	r.Play("say Done.")
	r.run("--trust").Want(0)
	r.require(applies(), "--trust trusts")
	r.run("--revoke").Want(0)
	r.require(!applies(), "--revoke forgets the trust")
}

func judge(r *reader) {
	testenv.Need(r.t, "jq")
	r.standIn("make")
	testenv.Write(r.t, r.Config, files{"rubric.md": "Staging is shared."})
	r.settings(r.block("[tools.bash.judge]") + `
[[models]]
name = "main"
base_url = "{{MODEL_URL}}"
[[models]]
name = "fast"
base_url = "{{MODEL_URL}}"
`)
	verdict := strings.TrimSpace(r.block(`"verdict"`))
	r.turn("judge staging => say "+verdict, "judge --force origin => say "+verdict, "judge terraform destroy => say "+verdict,
		"bash make reset-staging", "expect ran make reset-staging", "bash make drop-staging", "expect This overwrites main.")
	asked := r.Model.Judged()[0]
	r.require(asked.Model == "fast" && strings.Contains(asked.System, "Staging is shared."), "the judge has its own model and rubric")

	r.run("git push --force").Want(0, "block", "remote_destructive")
	r.run("--json --reason").Want(0, `"outcome":"allow"`, `"runs":true`)
	r.run("--diagnostic").Want(0, "Staging is shared.", "make deploy")
	r.run("jq ").Want(0, "2 allow", "3 block")

	var score struct{ Cases, Stability float64 }
	r.run("judge eval").Want(0, "224")
	r.run("--repeat 3").Want(0).JSON(&score)
	r.require(score.Cases == 224 && score.Stability == 1, "the built-in corpus is scored")
	r.Write(files{"mine.jsonl": r.block(`"expect"`)})
	r.run("--corpus").Want(0, "100.0%")
}
