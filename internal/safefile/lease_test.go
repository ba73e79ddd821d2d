package safefile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if data := os.Getenv("LEASE_TEST_DATA"); data != "" {
		l, err := AcquireLease(data, os.Args[1])
		fmt.Println(err)
		_, _ = io.Copy(io.Discard, os.Stdin)
		l.Release()
		return
	}
	m.Run()
}

func TestHolderIsNamedUntilItDies(t *testing.T) {
	data, root := t.TempDir(), t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0], root)
	holder.Env = append(os.Environ(), "LEASE_TEST_DATA="+data)
	stdin, _ := holder.StdinPipe()
	defer stdin.Close()
	stdout, _ := holder.StdoutPipe()
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the holder said %q", line)
	}

	alias := filepath.Join(t.TempDir(), "alias")
	if err := os.Symlink(root, alias); err != nil {
		t.Fatal(err)
	}
	var held *HeldError
	if _, err := AcquireLease(data, alias); !errors.As(err, &held) || !strings.Contains(err.Error(), strconv.Itoa(holder.Process.Pid)) {
		t.Errorf("got %v, want an error that names %d", err, holder.Process.Pid)
	}
	other, err := AcquireLease(data, t.TempDir())
	if err != nil {
		t.Errorf("another checkout: %v", err)
	}
	other.Release()

	_ = holder.Process.Kill()
	_ = holder.Wait()
	for range 2 {
		l, err := AcquireLease(data, root)
		if err != nil {
			t.Fatal(err)
		}
		l.Release()
		l.Release()
	}
	if left, _ := os.ReadDir(filepath.Join(data, "leases")); len(left) != 0 {
		t.Errorf("left behind: %v", left)
	}
}
