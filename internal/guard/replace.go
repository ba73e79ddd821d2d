package guard

import (
	"os"

	"golang.org/x/sys/unix"
)

// stage writes the file that is to take the place of name, and returns its own name.
func stage(root *os.Root, name, content string, mode os.FileMode) (temp string, err error) {
	temp = name + ".belay"
	if err := root.RemoveAll(temp); err != nil {
		return temp, err
	}
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return temp, err
	}
	defer f.Close()
	if _, err := f.WriteString(content); err != nil {
		return temp, err
	}
	return temp, f.Chmod(mode)
}

// replaceFile puts a new file at name in one step, whatever a command left there.
func replaceFile(root *os.Root, name, content string, mode os.FileMode) error {
	temp, err := stage(root, name, content, mode)
	if info, statErr := root.Lstat(name); err == nil && statErr == nil && info.IsDir() {
		err = root.RemoveAll(name)
	}
	if err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp) // the first error is the one to report
	}
	return err
}

// swapFile is replaceFile, for a name at the top of root, that also returns the text that it
// displaced, or "" if that cannot be known, as on a file system that cannot exchange two names.
func swapFile(root *os.Root, name, content string, mode os.FileMode) (displaced string, err error) {
	dir, err := root.Open(".")
	if err != nil {
		return "", err
	}
	defer dir.Close()
	temp, err := stage(root, name, content, mode)
	defer root.Remove(temp) //nolint:errcheck // nothing obeys a file of that name
	if err != nil {
		return "", err
	}
	if exchange(int(dir.Fd()), temp, name) != nil {
		return "", replaceFile(root, name, content, mode)
	}
	// root would follow a link to a secret beside it.
	fd, err := unix.Openat(int(dir.Fd()), temp, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", nil
	}
	text, _, _ := readRegular(os.NewFile(uintptr(fd), temp), maxControl)
	return string(text), nil
}
