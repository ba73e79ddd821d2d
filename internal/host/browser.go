package host

import (
	"context"
	"runtime"
	"strings"

	"belay/internal/config"
)

// OpenBrowser tries to show a web address to the user, and does not wait. lookPath must
// skip what the model can write. Over SSH only $BROWSER is tried.
func OpenBrowser(cfg *config.Config, lookPath func(string) (string, error), address string) {
	argv := strings.Fields(cfg.Getenv("BROWSER"))
	switch {
	case len(argv) > 0:
	case cfg.Getenv("SSH_CONNECTION") != "":
		return
	case runtime.GOOS == "darwin":
		argv = []string{"open"}
	case cfg.Getenv("DISPLAY")+cfg.Getenv("WAYLAND_DISPLAY") != "":
		argv = []string{"xdg-open"}
	default:
		return
	}
	program, err := lookPath(argv[0])
	if err != nil {
		return
	}
	argv[0] = program
	cmd := Prepare(context.Background(), "/", Env(cfg), append(argv, address)...)
	go func() { _ = cmd.Run() }() // the caller prints the address too
}
