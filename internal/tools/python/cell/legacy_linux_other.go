//go:build linux && !amd64

package cell

import "belay/internal/sandbox/confine"

func legacy() []confine.Rule { return nil }
