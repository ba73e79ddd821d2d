// Package files_test drives the file tools and the Git tool through the binary.
package files_test

import (
	"testing"

	"belay/e2e/harness"
)

func TestMain(m *testing.M)    { harness.Main(m) }
func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }
