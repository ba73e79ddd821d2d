package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"belay/internal/config"
	"belay/internal/session"
)

// openDebugLog gives o a new debug log if --debug asks for one. done closes it, and says where it is.
func (a *app) openDebugLog(cfg *config.Config, o *session.Options) (done func(), err error) {
	if !a.flags.debug {
		return func() {}, nil
	}
	dir := filepath.Join(cfg.DataDir, "debug")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("--debug: %w", err)
	}
	log, err := os.CreateTemp(dir, time.Now().Format("20060102-150405")+"-*.log")
	if err != nil {
		return nil, fmt.Errorf("--debug: %w", err)
	}
	fmt.Fprintln(log, "belay", version())
	o.Debug = log
	return func() {
		_ = log.Close() // each entry was written as it came
		a.notify("the debug log is " + log.Name())
	}, nil
}
