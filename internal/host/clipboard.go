package host

import (
	"context"
	"encoding/hex"
	"errors"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"belay/internal/config"
	"belay/internal/media"
)

// ClipboardImage returns the image on the clipboard. A terminal pastes only text, so it asks the desktop's own program.
func ClipboardImage(ctx context.Context, cfg *config.Config) ([]byte, error) {
	readers := [][]string{{"wl-paste", "--type", "image"}, {"xclip", "-selection", "clipboard", "-target", "image/png", "-out"}}
	if runtime.GOOS == "darwin" {
		readers = [][]string{{"osascript", "-e", "the clipboard as «class PNGf»"}}
	}
	problem := errors.New("to paste an image, install wl-clipboard or xclip, or drop the file here")
	for _, argv := range readers {
		for _, dir := range searchPath(cfg) {
			path, err := exec.LookPath(filepath.Join(dir, argv[0]))
			if err != nil {
				continue
			}
			res, err := Run(ctx, Command{Argv: append([]string{path}, argv[1:]...), Dir: "/", Env: Env(cfg), Timeout: 5 * time.Second, Limit: 2 * media.MaxBytes})
			data := res.Stdout
			if digits, ok := strings.CutPrefix(string(data), "«data PNGf"); ok {
				data, err = hex.DecodeString(strings.TrimRight(digits, "»\n"))
			}
			if err == nil && media.IsImage(data) {
				return data, nil
			}
			problem = errors.Join(errors.New("the clipboard has no image"), err)
			break
		}
	}
	return nil, problem
}
