package broker

import (
	"bufio"
	"encoding/hex"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// servers are the TCP sockets on which a session's commands have listened.
type servers struct {
	mu        sync.Mutex
	inodes    map[uint64]bool
	published map[netip.AddrPort]bool // by the address on the host
}

func (s *servers) add(inode uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inodes[inode] = true
}

func (s *servers) has(inode uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inodes[inode]
}

func (s *servers) isPublished(at netip.AddrPort) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.published[at]
}

// OwnServer reports whether a server of the session answers at this address of the host.
func (b *Broker) OwnServer(at netip.AddrPort) bool {
	return at.Addr().IsLoopback() && (b.servers.isPublished(at) || b.servers.has(listening(os.Getpid(), at)))
}

// ownServer reports whether a server of the session answers at this address of the commands' network.
func (s *server) ownServer(at netip.AddrPort) bool {
	return at.Addr().IsLoopback() && !s.Network.Answers(at) && s.servers.has(listening(s.Supervisor, at))
}

// listening returns the inode of the socket that would take a connection to a loopback
// address in a process's network, or 0. Like the kernel it prefers the exact address,
// then the wildcard of the same family.
func listening(pid int, at netip.AddrPort) uint64 {
	tables, wanted := []string{"tcp6"}, []netip.Addr{at.Addr(), netip.IPv6Unspecified()}
	if at.Addr().Is4() {
		tables, wanted = []string{"tcp", "tcp6"}, slices.Insert(wanted, 1, netip.IPv4Unspecified())
	}
	best, inode := len(wanted), uint64(0)
	for _, table := range tables {
		eachListener("/proc/"+strconv.Itoa(pid)+"/net/"+table, func(local netip.AddrPort, its uint64) bool {
			if rank := slices.Index(wanted, local.Addr()); local.Port() == at.Port() && rank >= 0 && rank < best {
				best, inode = rank, its
			}
			return best > 0
		})
		if best == 0 {
			break
		}
	}
	return inode
}

// eachListener reads the listening sockets, which a table of the kernel's has first.
func eachListener(table string, more func(local netip.AddrPort, inode uint64) bool) {
	file, err := os.Open(table)
	if err != nil {
		return
	}
	defer file.Close()
	// The kernel searches every connection to fill a large buffer.
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 192), 512)
	for lines.Scan(); lines.Scan(); {
		const listenState = "0A"
		fields := strings.Fields(lines.Text())
		if len(fields) < 10 || fields[3] != listenState {
			return
		}
		host, port, _ := strings.Cut(fields[1], ":")
		raw, _ := hex.DecodeString(host)
		for word := range slices.Chunk(raw, 4) {
			slices.Reverse(word) // each is printed as a little-endian number
		}
		local, _ := netip.AddrFromSlice(raw)
		number, _ := strconv.ParseUint(port, 16, 16)
		inode, _ := strconv.ParseUint(fields[9], 10, 64)
		if !more(netip.AddrPortFrom(local.Unmap(), uint16(number)), inode) {
			return
		}
	}
}

// publish opens on the host's loopback what a command listens on, so that the user's
// browser reaches it. If the port is taken there, the server still works for commands.
func (s *server) publish(bound netip.AddrPort) {
	hosts := []netip.Addr{bound.Addr()}
	if bound.Addr().IsUnspecified() {
		hosts = slices.Compact([]netip.Addr{loopbackLike(netip.IPv4Unspecified()), loopbackLike(bound.Addr())})
	}
	s.servers.mu.Lock()
	defer s.servers.mu.Unlock()
	for _, host := range hosts {
		at := netip.AddrPortFrom(host, bound.Port())
		if !host.IsLoopback() || s.servers.published[at] || len(s.servers.published) >= maxHeld {
			continue
		}
		if ln, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at)); err == nil {
			s.servers.published[at] = true
			go s.carry(ln, at)
		}
	}
}

// carry passes connections into the commands' network for as long as a command listens there.
func (s *server) carry(ln *net.TCPListener, at netip.AddrPort) {
	for {
		_ = ln.SetDeadline(time.Now().Add(500 * time.Millisecond))
		outer, err := ln.AcceptTCP()
		if err == nil {
			go s.carryOne(outer, at)
			continue
		} else if !os.IsTimeout(err) {
			time.Sleep(100 * time.Millisecond)
		}
		s.servers.mu.Lock()
		over := s.ctx.Err() != nil || !s.servers.inodes[listening(s.Supervisor, at)]
		if over {
			ln.Close()
			delete(s.servers.published, at)
		}
		s.servers.mu.Unlock()
		if over {
			return
		}
	}
}

func (s *server) carryOne(outer *net.TCPConn, at netip.AddrPort) {
	defer outer.Close()
	family := unix.AF_INET6
	if at.Addr().Is4() {
		family = unix.AF_INET
	}
	fd, err := s.Socket(family, unix.SOCK_STREAM)
	if err != nil {
		return
	}
	file := os.NewFile(uintptr(fd), "connection")
	var conn net.Conn
	if err = connectTo(fd, family, at); err == nil {
		conn, err = net.FileConn(file)
	}
	if file.Close(); err != nil {
		return
	}
	defer conn.Close()
	inner := conn.(*net.TCPConn)
	var both sync.WaitGroup
	for to, from := range map[*net.TCPConn]*net.TCPConn{inner: outer, outer: inner} {
		both.Go(func() {
			if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
				to.Close()
			}
		})
	}
	both.Wait()
}
