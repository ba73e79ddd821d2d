// Package settings_test drives settings, trust, rules, hooks and the toolbox
// through the built binary.
package settings_test

import (
	"testing"

	"belay/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }
