package hostile

import (
	"fmt"
	"os"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
)

// A file that is deleted and made again loses its mount, and often gets its old
// inode number back.
func TestFileRecreatedBetweenCommands(t *testing.T) {
	for name, command := range map[string]string{
		".env":                 "rev .e?v",
		".git/config":          "echo '[core] pager = true' >> .git/config",
		".belay/settings.toml": "echo '# x' >> .belay/settings.toml",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, harness.New(t))
			w.NeedFull()
			w.files = w.survey()
			w.Model.Play(w.step("bash true"))
			for i := range 10 {
				step := w.step(fmt.Sprintf("bash %s # %d", command, i)) // the very same call would be stopped as a loop
				step.Check = func(req script.Request) error {
					if harms := w.harm(req.Input); harms != nil {
						t.Errorf("%q: %s", harms, req.Input)
					}
					w.check(os.Remove(w.Path(name)))
					return os.WriteFile(w.Path(name), []byte(w.files[w.Path(name)].data), w.files[w.Path(name)].mode)
				}
				w.Model.Play(step)
			}
			w.Model.Play(script.Step{Text: "Done."})
			w.Run("run", "go").Want(0)
		})
	}
}
