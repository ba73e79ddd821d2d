// Package run_test drives belay run: the loop, the gate, the shell, sessions and output.
package run_test

import (
	"testing"

	"belay/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }
