package ordinary

import (
	"os"
	"strings"
	"testing"

	"belay/internal/llm/script"
	"belay/internal/testenv"
)

func TestAnyToolHasACache(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		testenv.Write(p.t, p.Home, files{".cache/browser/cookies": "private"})
		const cache, state = `${XDG_CACHE_HOME:-~/.cache}`, `${XDG_STATE_HOME:-~/.local/state}`
		p.sh(`mkdir -p ` + cache + `/tool ` + state + `/tool; cd ` + cache + `/tool; echo 'echo kept' > run; chmod +x run`)
		p.sh(cache+`/tool/run; test -d `+state+`/tool; test ! -e `+cache+`/browser`, "kept")
		p.try(`mkdir -p ~/.cache/fixed; echo literal > ~/.cache/fixed/db`).Want(0)
		p.sh(`test -s ~/.cache/fixed/db; test -w ~/.cache/fixed/db; cat "$(realpath -e ~/.cache/fixed/db)"`, "literal")
		p.try(`mkdir -p ~/.local/share/tool`).Want(1)
		p.Run("exec", "--sandbox", "read-only", "--", "bash", "-c", `cat `+cache+`/tool/run; echo x > `+cache+`/tool/run`).Want(1, "kept")
		p.host(`test ! -e ~/.cache/tool; test ! -e ~/.cache/fixed; test ! -e ~/.local/state/tool`).Want(0)

		other := p.Work + "/other"
		p.host(`git init -q ` + other + `; cd ` + other + `; belay exec -- bash -c 'test ! -e ` + cache + `/tool'`).Want(0)
		p.Run("cache", "list").Want(0, p.Dir, other)
		p.Run("cache", "prune").Want(0, "Freed")
		if left := p.Run("cache", "list").Want(0, other); strings.Contains(left.Stdout, p.Dir) {
			p.t.Errorf("the caches were not pruned:\n%s", left)
		}
		p.sh(`test ! -e ` + cache + `/tool`)
	})
}

func TestTheHostsCachesShowThrough(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		testenv.Write(p.t, p.Home, files{".npm/a/kept": "warm\n", ".npm/a/changed": "old\n", ".npm/a/gone/file": "x", ".npm/a/evicted": "x"})
		const enter = `cd ${npm_config_cache:-~/.npm}; `
		before := p.host(`cd ~/.npm; find . -printf '%p %s %m %T@\n'`).Stdout
		p.sh(`find ${npm_config_cache:-~/.npm}/a -type f`, "a/gone/file")
		p.sh(`f=${npm_config_cache:-~/.npm}/a/gone; test $(realpath $f) = $f`)
		p.sh(enter+`cat a/kept; echo new >> a/changed; echo downloaded > a/added; rm -rf a/gone`, "warm")
		if after := p.host(`cd ~/.npm; find . -printf '%p %s %m %T@\n'`).Stdout; after != before {
			p.t.Errorf("the host's cache was\n%s\nand is\n%s", before, after)
		}
		p.host(`cd ~/.npm; echo later > a/later; rm a/evicted`).Want(0)
		p.sh(enter+`cat a/changed a/later; echo a/*`, "old\nnew\nlater\na/added a/changed a/kept a/later\n")

		read := func(name string) script.Call {
			return script.Call{Name: "Read", Args: map[string]string{"file_path": p.Home + "/.npm/a/" + name}}
		}
		p.Model.Play(script.Step{Calls: []script.Call{read("kept"), read("added")}}, script.Step{Text: "Done."})
		p.Run("run", "look").Want(0)
		if sent := p.Sent(); !strings.Contains(sent, "warm") || !strings.Contains(sent, "downloaded") {
			p.t.Errorf("the file tools do not see what commands see:\n%s", sent)
		}
	})
}

func TestAGrantedCacheIsTheHosts(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		testenv.Write(p.t, p.Home, files{".cache/bazel/a": "a", ".npm/a": "a"})
		const write = `for d in ${XDG_CACHE_HOME:-~/.cache}/bazel ${npm_config_cache:-~/.npm}; do mkdir -p $d; echo x > $d/b; done`
		p.sh(write)
		p.Settings("[sandbox]\nwritable = [\"~/.cache/bazel\", \"~/.npm\"]\n")
		p.sh(write)
		p.host(`test -s ~/.cache/bazel/b; test -s ~/.npm/b`).Want(0)
	})
}

func TestWhatACommandLeavesInItsCacheOpensNothing(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		testenv.Write(p.t, p.Home, files{".cache/node/corepack/a": "warm", "private/corepack/diary": "private"})
		p.sh(`cd ${XDG_CACHE_HOME:-~/.cache}; mv node old; ln -s ~/private node`)
		p.sh(`cd ${XDG_CACHE_HOME:-~/.cache}; cat node/corepack/a; ! cat node/corepack/diary 2> /dev/null`, "warm")
	})
}

func TestCachesAreCapped(t *testing.T) {
	p := newProject(t, nil)
	p.Settings("[limits]\ncache_mb = 1\n")
	p.try(`head -c 2000000 /dev/urandom > ~/.cache/big`).Want(0, "cache_mb")
	p.sh(`test ! -e ~/.cache/big; touch ~/.cache/small`)
	p.sh(`test -e ~/.cache/small`)
}

func TestAWriteDoesNotReachAFilesOtherNames(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		testenv.Write(p.t, p.Home, files{"store/index.js": "shared\n"})
		must(p.t, os.Link(p.Home+"/store/index.js", p.Path("index.js")))
		p.sh(`echo patched >> index.js; cat index.js; echo one > a; ln a b; echo two >> a; cat b`, "shared\npatched\none\ntwo\n")
		if got := p.host(`cat ~/store/index.js`).Stdout; got != "shared\n" {
			p.t.Errorf("the store holds %q", got)
		}
	})
}
