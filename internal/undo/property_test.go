package undo

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var seeds = flag.Uint64("seeds", 30, "how many random workspaces TestRandomDamage makes")

// randomScript returns shell commands over a few paths, so that they collide.
func randomScript(r *rand.Rand, commands int, forms []string) string {
	names := []string{"a", "b", "c", "-d", "e f", "é\n", "\xff%", ".g"}
	path := func() string {
		parts := make([]string, 1+r.IntN(3))
		for i := range parts {
			parts[i] = names[r.IntN(len(names)>>r.IntN(3))]
		}
		return "'./" + strings.Join(parts, "/") + "'"
	}
	script := "set +e; exec 2>/dev/null\n"
	for range commands {
		script += strings.NewReplacer(
			"P", path(), "Q", path(), "TEXT", fmt.Sprint(r.IntN(50)),
			"MODE", []string{"0", "400", "500", "600", "644", "755", "1777"}[r.IntN(7)],
		).Replace(forms[r.IntN(len(forms))]) + "\n"
	}
	return script + "true"
}

func TestRandomDamage(t *testing.T) {
	// Links lead only to names, so that nothing can be written outside the workspace.
	building := []string{
		"mkdir -p P", "mkdir -p P && rmdir P; echo TEXT >P", "mkdir -p P && rmdir P; echo TEXT >P", ": >P", "ln -s Q P",
		"yes TEXT | head -c 300000 >P", "ln P Q", "chmod MODE P",
	}
	damaging := append([]string{
		"rm -rf P", "rm -rf P", "mv P Q", "mv P Q", "cp -a P Q", "echo TEXT >>P", "chmod -R MODE P", "rm -rf P; echo TEXT >P",
		"rm -rf P; mkdir P", "rm -rf P; ln -s Q P", "mv P t && mv Q P; mv t Q", "find P -type f -delete",
	}, building...)
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 0))
			f := newFixture(t, randomScript(r, 20, building))
			pictures := []picture{f.picture()}
			for i := range 3 {
				turn := f.begin()
				if r.IntN(4) == 0 {
					turn.Watcher.Close()
				}
				f.tool(turn, fmt.Sprint("touch turn", i, "; ", randomScript(r, 6, damaging)))
				must(t, turn.Before(t.Context(), nil))
				f.sh(randomScript(r, 6, damaging))
				if r.IntN(4) == 0 {
					kill(turn)
					f.status()
				} else {
					turn.After(nil)
					f.end(turn)
				}
				pictures = append(pictures, f.picture())
			}
			for i := 2; i >= 0; i-- {
				f.undo()
				f.matches(fmt.Sprint("after undoing turn ", i+1), pictures[i])
			}
			for i := 1; i <= 3; i++ {
				f.redo()
				f.matches(fmt.Sprint("after redoing turn ", i), pictures[i])
			}
		})
	}
}
