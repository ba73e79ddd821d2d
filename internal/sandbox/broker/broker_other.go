//go:build !linux

package broker

import (
	"errors"
	"net/netip"

	"belay/internal/sandbox/rootfs"
)

// A Broker has no calls to answer on this system.
type Broker struct{}

func New() *Broker                                { return &Broker{} }
func (*Broker) Close() []string                   { return nil }
func (*Broker) OwnServer(netip.AddrPort) bool     { return false }
func (*Broker) Protect([]rootfs.Protection) error { return errors.ErrUnsupported }
func (*Broker) Serve(int, Options) error          { return errors.ErrUnsupported }
func (Traps) Filter() (string, error)             { return "", errors.ErrUnsupported }

// Untouched knows nothing without a broker.
func (*Broker) Untouched(string, uint64) bool { return false }

func (*Broker) SharedMemory() []string  { return nil }
func (*Broker) ReachesTemp(string) bool { return false }
func (*Broker) AdoptTemp(string)        {}
