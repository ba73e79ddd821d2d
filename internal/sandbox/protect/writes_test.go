package protect

import (
	"os"
	"slices"
	"testing"
)

// writes has command 1 write a file, as the broker would report it.
func (s *session) writes(name, content string) {
	s.Changing(s.p, Write{Command: 1, Path: s.dir + "/" + name})
	s.must(os.WriteFile(s.dir+"/"+name, []byte(content), 0o600))
}

func (s *session) renames(from, to string) {
	s.Changing(s.p, Write{Command: 1, From: s.dir + "/" + from, Path: s.dir + "/" + to})
	s.must(os.Rename(s.dir+"/"+from, s.dir+"/"+to))
}

// The guard reads a file before the watcher has shown who wrote it last.
func TestWhoseFileItIsWaitsForTheWatcher(t *testing.T) {
	const save = `echo API_KEY=made-up-5e1f09 > `
	for name, c := range map[string]struct {
		steps  func(s *session)
		path   string
		secret bool
	}{
		"nobody else":      {func(s *session) { s.writes("d/.env", "A=2") }, "d/.env", false},
		"moved":            {func(s *session) { s.renames("d", "e") }, "e/.env", false},
		"moved and edited": {func(s *session) { s.renames("d", "e"); s.writes("e/.env", "A=2") }, "e/.env", false},
		"saved in place":   {func(s *session) { s.person(save + "d/.env") }, "d/.env", true},
		"saved by rename":  {func(s *session) { s.person(save + "x; mv x d/.env") }, "d/.env", true},
		"saved and moved":  {func(s *session) { s.person(save + "d/.env"); s.renames("d/.env", ".env.b") }, ".env.b", true},
		"moved and saved":  {func(s *session) { s.renames("d", "e"); s.person(save + "e/.env") }, "e/.env", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, nil).open(true)
			s.Begin()
			s.mu.Lock()
			s.must(os.Mkdir(s.dir+"/d", 0o700))
			s.writes("d/.env", "A=1")
			c.steps(s)
			s.secrets.Examine(s.dir + "/" + c.path)
			s.mu.Unlock()
			s.End()
			s.Settle(1)
			s.must(s.Close())
			if got := slices.Contains(s.open(true).Secrets(), s.dir+"/"+c.path); got != c.secret {
				t.Errorf("secret in the next session: %v, want %v", got, c.secret)
			}
		})
	}
}

func TestAFileThatIsReadHalfWrittenStaysTheCommands(t *testing.T) {
	s := newSession(t, nil).open(true)
	s.Begin()
	s.Changing(s.p, Write{Command: 1, Path: s.dir + "/.env"})
	file, err := os.Create(s.dir + "/.env")
	s.must(err)
	done := make(chan error)
	go func() {
		for range 20_000 {
			_, _ = file.WriteString("A=1\n")
		}
		done <- file.Close()
	}()
	for writing := true; writing; {
		select {
		case err := <-done:
			s.must(err)
			writing = false
		default:
			s.must(s.Sync(t.Context()))
		}
	}
	s.End()
	s.Settle(1)
	if info, _ := os.Stat(file.Name()); s.IsSecretFile(info) {
		t.Errorf("it is secret at %d bytes", info.Size())
	}
}
