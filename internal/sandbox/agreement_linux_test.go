package sandbox

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/policy"
	"belay/internal/testenv"
)

// The file tools ask the policy; commands meet the kernel. For seeded, nested
// grants, the two must give one answer for every file.
func TestKernelAgreesWithPolicy(t *testing.T) {
	dirs := []string{"a", "a/b", "a/b/c", "a/d", "ab", "e f", "e f/g", "repo/app"}
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tiers(t, func(t *testing.T, f *fixture) {
				random := rand.New(rand.NewPCG(seed, 0))
				if seed%3 == 2 {
					f.policy.Mode = policy.ReadOnly
				}
				var files []string
				for _, dir := range dirs {
					dir = filepath.Join(f.base, dir)
					testenv.Write(t, dir, map[string]string{"one": "plain", "two": "plain"})
					files = append(files, dir+"/one", dir+"/two")
					lists := []*[]string{&f.policy.ReadOnly, &f.policy.Writable, new([]string), new([]string)}
					list := lists[random.IntN(len(lists))]
					*list = append(*list, []string{dir, dir + "/one"}[random.IntN(2)])
				}
				c := bash(`for f; do r=- w=-; (: < "$f") && r=r; (: >> "$f") && w=w; echo $r$w; done 2> /dev/null`)
				c.Argv = append(append(c.Argv, "bash"), files...)
				kernel := strings.Fields(f.open().works(c))
				p := f.box.Policy()
				for i, file := range files {
					read, write := p.CheckRead(file), p.CheckWrite(file)
					if (read == nil) != (kernel[i][0] == 'r') || (write == nil) != (kernel[i][1] == 'w') {
						t.Errorf("%s: the kernel gives %s; the policy says read: %v; write: %v", file, kernel[i], read, write)
					}
				}
			})
		})
	}
}
