package confine

import (
	"errors"
	"fmt"
	"io/fs"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The first Landlock ABI that can do each thing.
const (
	ABIRefer       = 2 // allow renames and links across directories
	ABITruncate    = 3 // deny truncation
	ABIIoctl       = 5 // deny ioctls on devices
	ABIScopes      = 6 // deny signals and abstract sockets outside the domain
	ABIUnixSockets = 9 // deny pathname sockets outside the domain
)

// ErrNoLandlock reports a kernel that lacks Landlock or has it switched off.
var ErrNoLandlock = errors.New("this kernel has no Landlock")

// ABI returns the kernel's Landlock ABI version, or 0 without Landlock.
func ABI() int {
	v, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return v
}

// Access is a set of rights to a file, or to everything beneath a directory.
type Access uint64

// The rights that a [Ruleset] can grant. Making device nodes is never granted.
const (
	List    Access = ll.AccessFSReadDir
	Read    Access = ll.AccessFSReadFile | ll.AccessFSReadDir
	Execute Access = ll.AccessFSExecute
	Write   Access = ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg |
		ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	// Device uses a device that exists: read, write and ioctl.
	Device Access = Read | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	// Connect reaches a Unix socket whose server is outside the domain.
	Connect Access = ll.AccessFSResolveUnix

	fileRights Access = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile |
		ll.AccessFSTruncate | ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

// Scope is a set of channels that are cut at the edge of the domain.
type Scope uint64

// The scopes take effect from [ABIScopes] on.
const (
	AbstractSockets Scope = ll.ScopeAbstractUnixSocket
	Signals         Scope = ll.ScopeSignal
)

// A Ruleset denies every file-system access that its ABI knows, but for those
// allowed. Rules bind to inodes, so a file that is replaced loses its rule.
type Ruleset struct {
	fd      int
	handled Access
}

// NewRuleset starts a ruleset for the given ABI, which must not be above [ABI].
// Rights and scopes that the ABI lacks are left out: the caller covers them.
func NewRuleset(abi int, scope Scope) (*Ruleset, error) {
	if abi < 1 {
		return nil, ErrNoLandlock
	}
	handled := Access(ll.AccessFSRefer - 1)
	for _, added := range []struct {
		abi   int
		right Access
	}{
		{ABIRefer, ll.AccessFSRefer},
		{ABITruncate, ll.AccessFSTruncate},
		{ABIIoctl, ll.AccessFSIoctlDev},
		{ABIUnixSockets, ll.AccessFSResolveUnix},
	} {
		if abi >= added.abi {
			handled |= added.right
		}
	}
	attr := ll.RulesetAttr{HandledAccessFS: uint64(handled)}
	if abi >= ABIScopes {
		attr.Scoped = uint64(scope)
	}
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, fmt.Errorf("create a Landlock ruleset: %w", err)
	}
	return &Ruleset{fd: fd, handled: handled}, nil
}

// Allow grants access at path, following symlinks. The error for a missing path
// matches fs.ErrNotExist.
func (r *Ruleset) Allow(path string, access Access) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		err = r.AllowFD(fd, access)
		unix.Close(fd)
	}
	if err != nil {
		return &fs.PathError{Op: "grant", Path: path, Err: err}
	}
	return nil
}

// AllowIfPresent is Allow, but passes over a path that the user cannot reach either.
func (r *Ruleset) AllowIfPresent(path string, access Access) error {
	err := r.Allow(path, access)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return err
}

// AllowFD grants access to an open file or directory.
func (r *Ruleset) AllowFD(fd int, access Access) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileRights
	}
	if access &= r.handled; access == 0 {
		return nil
	}
	return ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{AllowedAccess: uint64(access), ParentFd: fd}, 0)
}

// Restrict puts the calling thread in a new domain bound by the ruleset.
func (r *Ruleset) Restrict() error {
	if err := noNewPrivileges(); err != nil {
		return err
	}
	if err := ll.LandlockRestrictSelf(r.fd, 0); err != nil {
		return fmt.Errorf("enforce Landlock: %w", err)
	}
	return nil
}

// Close frees the ruleset. Threads that it restricts stay restricted.
func (r *Ruleset) Close() error { return unix.Close(r.fd) }
