package undo

import (
	"encoding/hex"
	"fmt"

	"golang.org/x/sys/unix"

	"belay/internal/text"
)

// A state is what one path holds at one moment. The zero value is "absent".
type state struct {
	Kind kind `json:"kind,omitempty"`
	Gap  gap  `json:"gap,omitempty"`
	// Scrubbed marks stored content from which credentials were left out.
	Scrubbed bool `json:"scrubbed,omitempty"`
	// Alias marks a secret that is known by its inode and not by its name.
	Alias bool   `json:"alias,omitempty"`
	Mode  uint32 `json:"mode,omitempty"`
	UID   uint32 `json:"uid,omitempty"`
	GID   uint32 `json:"gid,omitempty"`
	Size  int64  `json:"size,omitempty"`
	Sum   sum    `json:"sum,omitzero"`
	// Text is a link's target, the digest of a git index's entries, or the id
	// under which git holds a committed secret.
	Text name `json:"text,omitempty"`
	// Ino and Mtime identify what has no stored content, across renames.
	Ino   uint64 `json:"ino,omitempty"`
	Mtime int64  `json:"mtime,omitempty"`
}

type kind uint8

const (
	absent kind = iota
	regular
	directory
	symlink
	special // a socket, a FIFO or a device
)

// A gap is the reason why a path's content is not in the store.
type gap uint8

const (
	covered gap = iota
	secretFile
	regenerable
	tooLarge // only in logs of version 1
	noRoom
	unreadable
	tooDeep
	deferred // it is copied when a command is about to change it
)

func (g gap) String() string {
	switch g {
	case secretFile:
		return "secret"
	case regenerable:
		return "can be regenerated"
	case tooLarge:
		return "over " + text.Size(largeFile)
	case deferred:
		return "no copy was kept"
	case noRoom:
		return "no room under limits.checkpoint_bytes"
	case tooDeep:
		return fmt.Sprintf("over %d directories deep", maxDepth)
	}
	return "unreadable"
}

func stateOf(st *unix.Stat_t) state {
	s := state{Kind: special, Mode: uint32(st.Mode & 0o7777), UID: st.Uid, GID: st.Gid, Ino: st.Ino, Mtime: st.Mtim.Nano()} //nolint:unconvert // 16 bits on macOS
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.Kind, s.Size = regular, st.Size
	case unix.S_IFDIR:
		s.Kind = directory
	case unix.S_IFLNK:
		s.Kind, s.Mode = symlink, 0
	}
	return s
}

// same reports whether undo has nothing to do between two states.
func same(a, b state) bool {
	switch {
	case a.Kind != b.Kind || a.Mode != b.Mode:
		return false
	case a.Gap != covered || b.Gap != covered:
		return a.identity() == b.identity() || a.committed() && a.Text == b.Text
	case a.Text != "" || b.Text != "":
		return a.Text == b.Text
	}
	return a.Sum == b.Sum
}

// An identity survives a rename or a hard link, but not the reuse of an inode.
type identity struct {
	ino         uint64
	size, mtime int64
}

func (s state) identity() identity { return identity{s.Ino, s.Size, s.Mtime} }

func (s state) stored() bool    { return s.Kind == regular && s.Gap == covered }
func (s state) committed() bool { return s.Gap == secretFile && s.Text != "" }
func (s state) listed() bool    { return s.Kind == directory && s.Gap == covered }

// unkept reports whether s is a file whose content may be stored, and is not.
func (s state) unkept() bool {
	return s.Kind == regular && (s.Gap == deferred || s.Gap == regenerable || s.Gap == noRoom || s.Gap == tooLarge)
}

// restorable reports whether s can be made again once it is gone.
func (s state) restorable() bool { return s.Gap == covered && s.Kind != special || s.committed() }

// A sum is the SHA-256 of stored content.
type sum [32]byte

func (s sum) String() string               { return hex.EncodeToString(s[:]) }
func (s sum) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s[:]), nil }

func (s *sum) UnmarshalText(text []byte) error {
	if len(text) != 2*len(s) {
		return fmt.Errorf("%q is not a SHA-256 sum", text)
	}
	_, err := hex.Decode(s[:], text)
	return err
}
