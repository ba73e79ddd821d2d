package checkout

import (
	"errors"
	"os"
	"testing"

	"belay/internal/config"
	"belay/internal/safefile"
	"belay/internal/testenv"
)

func TestProjectsUnderADotfilesRepositoryStayApart(t *testing.T) {
	home := testenv.Repo(t, map[string]string{
		"one/.belay/settings.toml": "[secrets]\ndeny = [\"private.txt\"]\n", "one/private.txt": "", "two/private.txt": "",
	})
	claim := func(name string) (*Checkout, error) {
		cfg, err := config.Load(config.Options{Dir: home + "/" + name, Env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}})
		testenv.Must(t, err)
		c, err := OpenHistory(cfg, true, Options{})
		if err == nil {
			t.Cleanup(func() { c.Close() })
		}
		return c, err
	}
	for name, denied := range map[string]bool{"one": true, "two": false} {
		c, err := claim(name)
		testenv.Must(t, err)
		if root := home + "/" + name; c.Config.Root != root || c.Policy().Root() != root || c.Undo() == nil {
			t.Errorf("%s has the roots %s and %s", name, c.Config.Root, c.Policy().Root())
		}
		if err := c.Policy().CheckRead(home + "/" + name + "/private.txt"); (err != nil) != denied {
			t.Errorf("reading in %s: %v", name, err)
		}
	}
	if _, err := claim("one"); !errors.As(err, new(*safefile.HeldError)) {
		t.Errorf("a second claim: %v", err)
	}
}
