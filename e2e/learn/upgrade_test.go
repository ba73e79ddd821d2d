package learn_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/testenv"
)

func TestTheCopyFollowsAnUpgrade(t *testing.T) {
	t.Parallel()
	const older = "#!/bin/sh\necho the older belay\n"
	for record, want := range map[string]string{``: "Belay on", `,"chosen":true`: "the older belay"} {
		t.Run(want, func(t *testing.T) {
			l := newLearner(t)
			testenv.Must(t, os.WriteFile(filepath.Join(l.root, "runtime/belay"), []byte(older), 0o700))
			setup := fmt.Appendf(nil, `{"version":1,"sha256":"%x"%s}`, sha256.Sum256([]byte(older)), record)
			testenv.Must(t, os.WriteFile(filepath.Join(l.root, "data/course/setup.json"), setup, 0o600))
			if record == "" {
				l.Play("say Belay on.")
			}
			if got := l.Run("learn", "run", "hello").Want(0).Stdout; !strings.Contains(got, want) {
				t.Errorf("with %s the course said %q, want %q", setup, got, want)
			}
		})
	}
}
