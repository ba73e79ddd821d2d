package workspace

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// ErrChanged is wrapped when a file or its path is no longer what a call was
// planned for.
var ErrChanged = errors.New("changed during the call")

// pathError names the file as the model knows it, never by the host's path.
func pathError(name string, err error) error {
	var inner *fs.PathError
	if errors.As(err, &inner) {
		err = inner.Err
	}
	switch {
	case errors.Is(err, safefile.ErrNotRegular):
		return err // it has the name already
	case errors.Is(err, unix.ELOOP):
		return fmt.Errorf("the path %s %w: a link now stands in it; try again", name, ErrChanged)
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return fmt.Errorf("%s: %w; free some space and try again", name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
