// Package setup_test checks that what people wrote for other agents works in belay, and grants nothing.
package setup_test

import (
	"testing"

	"belay/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }
