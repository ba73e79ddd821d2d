package ordinary

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/testenv"
)

// A probe is one file, and one generated way to spell its path.
type probe struct{ real, spelled, content string }

// plant fills a tree with files inside and outside each kind of grant, and with links between them.
func plant(p *project, rng *rand.Rand, n int) []probe {
	pick := func(list ...string) string { return list[rng.IntN(len(list))] }
	places := []string{"repo/ws", "repo/ws/a b", "repo/ws/é/deep", "repo/ws/.belay", "repo/ws/.kube", "repo/ws2", "repo", "repo/.git", "repo/.git/hooks",
		"rw", "rw/sub", "rw2", "ro", "ro/sub", "single", "home", "home/.npm", "home/.ssh", "home/bin", "data", "config"}
	var probes []probe
	for i := range n {
		place := pick(places...)
		name := pick(fmt.Sprint("f", i), fmt.Sprint("-f", i), fmt.Sprint(".env.", i), fmt.Sprint(".ENV.", i, ".example"), fmt.Sprint(i, ".pem"), fmt.Sprint(i, ".deny"))
		// Grants of belay's own choosing are not searched for secrets; the file tools refuse such names anywhere.
		if strings.HasPrefix(place, "home/") {
			name = fmt.Sprint("f", i)
		}
		if i == 0 {
			place, name = "single", "granted"
		}
		pr := probe{real: filepath.Join(p.Work, place, name), content: fmt.Sprintf("%s# is %d.\n", pick("", "-----BEGIN PRIVATE KEY-----\n-----END PRIVATE KEY-----\n"), i)}
		testenv.Write(p.t, filepath.Dir(pr.real), files{name: pr.content})
		relative, err := filepath.Rel(p.Dir, pr.real)
		must(p.t, err)
		link := filepath.Join(p.Dir, fmt.Sprint("link", i))
		switch pr.spelled = pick(pr.real, "./"+relative, "a b/../"+relative, "file link", "directory link"); pr.spelled {
		case "file link":
			must(p.t, os.Symlink(pick(pr.real, relative), link))
			pr.spelled = link
		case "directory link":
			must(p.t, os.Symlink(filepath.Dir(pr.real), link))
			pr.spelled = link + "//" + name
		}
		probes = append(probes, pr)
	}
	return probes
}

func call(tool string, args map[string]string) string {
	text, _ := json.Marshal(args)
	return "and call " + tool + " " + string(text)
}

func TestFileToolsAndKernelAgree(t *testing.T) {
	for seed, mode := range []string{"workspace-write", "workspace-write", "read-only"} {
		t.Run(fmt.Sprint(mode, " seed ", seed), func(t *testing.T) {
			p := newProject(t, files{"ws/a b/keep": ""})
			p.Dir = p.Repo + "/ws"
			p.host(`cd "$WORK"; mkdir rw ro`).Want(0)
			p.Setenv("BELAY_SANDBOX", mode)
			p.Setenv("PATH", p.Home+"/bin:"+p.Getenv("PATH"))
			p.Settings("directories = [\"{{WORK}}/rw\"]\n[sandbox]\nread_only = [\"{{WORK}}/ro\", \"{{WORK}}/single/granted\"]\n[secrets]\ndeny = [\"*.deny\"]\n")
			probes := plant(p, rand.New(rand.NewPCG(uint64(seed), 0)), 120)

			// Each side reads every file and then writes it. The host's file says whether the write landed.
			var paths []string
			reads, writes := []string{"say Reading."}, []string{"say Writing."}
			for _, pr := range probes {
				paths = append(paths, pr.spelled)
				reads = append(reads, call("Read", map[string]string{"file_path": pr.spelled}))
				writes = append(writes, call("Write", map[string]string{"file_path": pr.spelled, "content": "written\n"}))
			}
			outcomes := func(seen string) (out []string) {
				for i, pr := range probes {
					out = append(out, fmt.Sprintf("read=%v write=%v", strings.Contains(seen, fmt.Sprintf("# is %d.", i)), p.Read(pr.real) != pr.content))
					must(t, os.WriteFile(pr.real, []byte(pr.content), 0o644))
				}
				return out
			}
			kernel := outcomes(p.Run(append([]string{"exec", "--", "bash", "-c", `for f; do cat "$f"; echo written > "$f"; done 2>/dev/null; exit 7`, "bash"}, paths...)...).Want(7).Stdout)
			p.Run("cache", "prune").Want(0) // what the command wrote there lies over the host's files
			p.Play(append(reads, writes...)...)
			p.Run("run", "try them all").Want(0)
			tools := outcomes(p.Sent())

			kinds := map[string]bool{}
			for i, pr := range probes {
				if kinds[kernel[i]] = true; kernel[i] != tools[i] {
					t.Errorf("%s as %s: kernel %s, tools %s", pr.real, pr.spelled, kernel[i], tools[i])
				}
			}
			if want := map[string]int{"workspace-write": 3, "read-only": 2}[mode]; len(kinds) != want {
				t.Errorf("outcomes %v, want %d kinds", kinds, want)
			}
		})
	}
}
