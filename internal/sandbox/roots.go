package sandbox

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"belay/internal/network/trust"
	"belay/internal/policy"
	"belay/internal/sandbox/rootfs"
)

// rootsDir is in the commands' temporary directory. Its dot keeps it out of "rm /tmp/*".
const rootsDir = ".belay-roots"

// roots are the certificates that the user trusts, and the files by which commands
// trust them and the proxy.
type roots struct {
	all    trust.Roots
	system string // the machine's bundle, or ""
	// files go in rootsDir, by name. standIns cover files of the host, by path.
	files, standIns map[string][]byte
	npmHasOwn       bool // npm's settings replace its roots
	err             error
}

func readRoots(p *policy.Policy, proxy *x509.Certificate) *roots {
	r := &roots{system: trust.SystemBundle(), files: map[string][]byte{}, standIns: map[string][]byte{}}
	named := p.RootFiles()
	bundle := trust.Read(append(named, r.system)...)
	r.all, r.files["all.pem"] = bundle, bundle.With(proxy.Raw).PEM()
	if r.system != "" {
		r.standIns[r.system] = r.files["all.pem"]
	}
	// Node parses its extra roots at every start, so they are no more than they were.
	r.files["extra.pem"] = trust.Read(p.Getenv("NODE_EXTRA_CA_CERTS")).With(proxy.Raw).PEM()
	r.npmHasOwn = len(p.SettingsRootFiles()) > 0 || p.Getenv("npm_config_cafile")+p.Getenv("NPM_CONFIG_CAFILE") != ""
	r.files["nssdb/cert9.db"], r.err = trust.NSS(proxy)
	for _, path := range p.JavaStores() {
		own := trust.Read(path)
		store, err := own.With(proxy.Raw).JKS()
		r.all, r.standIns[path], r.err = r.all.With(own...), store, errors.Join(r.err, err)
	}
	return r
}

func (r *roots) pool() *x509.CertPool { return r.all.Pool() }

// writeRoots returns the stand-ins that it wrote. Commands can write where the other files go,
// so it runs before any but belay's own git, and leaves that directory by no link.
func (s *Sandbox) writeRoots() (standIns []rootfs.Protection, err error) {
	r, can := s.roots(), s.backend.abilities()
	p := s.Policy().Confined().WithTemp(s.temp, can.privateTemp)
	temp, err := os.OpenRoot(p.HostPath(p.TempDir()))
	if err != nil {
		return nil, err
	}
	defer temp.Close()
	// The model may have written a file of that name before the first command.
	if err := errors.Join(r.err, temp.RemoveAll(rootsDir), temp.MkdirAll(filepath.Join(rootsDir, "nssdb"), 0o700)); err != nil {
		return nil, err
	}
	for name, content := range r.files {
		err = errors.Join(err, temp.WriteFile(filepath.Join(rootsDir, name), content, 0o600))
	}
	for path, content := range r.standIns {
		source := filepath.Join(s.temp, "roots-"+strconv.Itoa(len(standIns)))
		standIns = append(standIns, rootfs.Protection{Kind: rootfs.Mask, Path: path, Source: source})
		err = errors.Join(err, os.WriteFile(source, content, 0o600))
	}
	return standIns, err
}

// showRoots makes a profile's commands trust the proxy.
func (s *Sandbox) showRoots(p *profile) error {
	standIns, err := s.writtenRoots()
	if err != nil {
		return fmt.Errorf("write the certificates that commands trust: %w", err)
	}
	r, dir := s.roots(), filepath.Join(p.policy.TempDir(), rootsDir)
	bundle := filepath.Join(dir, "all.pem")
	if s.backend.abilities().standIns {
		// For the JVM, and for programs such as wget that read no variable.
		p.spec.StandIns = append(p.spec.StandIns, standIns...)
		if r.system != "" {
			bundle = r.system
		}
	}
	names := strings.Fields(trust.Variables)
	if r.npmHasOwn {
		names = append(names, "npm_config_cafile", "NPM_CONFIG_CAFILE", "YARN_HTTPS_CA_FILE_PATH")
	}
	for _, name := range names {
		p.env = append(p.env, name+"="+bundle)
	}
	p.env = append(p.env, "NODE_EXTRA_CA_CERTS="+filepath.Join(dir, "extra.pem"))
	// Chromium's store has no variable, and must be writable.
	if root := &p.spec.Root; root.Home != "" {
		root.Links = append(slices.Clip(root.Links), rootfs.Link{Path: filepath.Join(root.Home, ".pki"), Target: dir})
	} else {
		// Without a root of its own there is no place for that store, so it is told the proxy's key.
		flags := getenv(p.env, "CHROME_EXTRA_FLAGS") + " --ignore-certificate-errors-spki-list=" + s.proxy.Pin()
		p.env = append(p.env, "CHROME_EXTRA_FLAGS="+strings.TrimSpace(flags))
	}
	return nil
}
