package sealed

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

const probe = Worker("probe")

func init() {
	probe.Serve(func(input []byte, args []string) ([]byte, error) {
		switch args[0] {
		case "open":
			return os.ReadFile(string(input))
		case "socket":
			_, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
			return nil, err
		case "allocate":
			return make([]byte, maxMemory+1<<20)[:1], nil
		}
		return append(input, strings.Join(os.Environ(), " ")...), nil
	})
}

func TestAWorkerOnlyComputes(t *testing.T) {
	if out, err := probe.Run(t.Context(), []byte("in "), "echo"); err != nil || string(out) != "in GOMAXPROCS=1" {
		t.Errorf("got %q, %v", out, err)
	}
	path := t.TempDir() + "/f"
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, attempt := range []string{"open", "socket"} {
		if _, err := probe.Run(t.Context(), []byte(path), attempt); err == nil || !strings.Contains(err.Error(), "not permitted") {
			t.Errorf("%s: %v", attempt, err)
		}
	}
	if _, err := probe.Run(t.Context(), nil, "allocate"); !errors.Is(err, ErrLimit) {
		t.Errorf("allocate: %v", err)
	}
}
