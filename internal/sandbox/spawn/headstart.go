package spawn

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// headStartKind is what the default settings need. The settings are not read yet,
// but a guess grants nothing: Start hands the child out only for this very kind.
var headStartKind = Kind{Namespaces: true}

// headStart yields at most one child, and is closed when no more can come.
var headStart = make(chan Child, 1)

func init() {
	if !wantsHeadStart() {
		close(headStart)
		return
	}
	go func() {
		defer close(headStart)
		// Start meets any failure again, and reports it.
		if c, err := start(headStartKind); err == nil {
			headStart <- c
		}
	}()
}

func wantsHeadStart() bool {
	if runtime.GOOS != "linux" || len(os.Args) < 3 {
		return false
	}
	// A turn's commands must not inherit an ignored signal, as they would from a
	// supervisor that starts before belay handles it. Those of exec are meant to.
	return os.Args[1] == "exec" || os.Args[1] == "run" && !signal.Ignored(syscall.SIGINT) && !signal.Ignored(syscall.SIGHUP)
}

func takeHeadStart() (Child, bool) {
	c, ok := <-headStart
	return c, ok
}

// DropHeadStart ends the supervisor that was started ahead, if nothing has taken it.
func DropHeadStart() {
	if c, ok := takeHeadStart(); ok {
		_ = syscall.Kill(c.PID, syscall.SIGKILL) // it is an unreaped child, so this cannot miss
		syscall.Close(c.Line)
		c.Wait()
	}
}
