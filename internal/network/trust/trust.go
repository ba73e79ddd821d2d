// Package trust makes programs trust the session's certificate authority beside the
// user's own roots. Most read a file that a variable names. The JVM and Chromium
// have stores of their own.
package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	keystore "github.com/pavlo-v-chernykh/keystore-go/v4"

	"belay/internal/safefile"
)

// Variables name a file of roots that replaces a program's own.
const Variables = `SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO AWS_CA_BUNDLE CARGO_HTTP_CAINFO DENO_CERT
	BUNDLE_SSL_CA_CERT NIX_SSL_CERT_FILE CONDA_SSL_VERIFY CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH HEX_CACERTS_PATH`

// SystemBundle returns the file that holds this machine's roots, free of links, or "".
func SystemBundle() string {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
	}
	return ""
}

// Roots are certificates in DER, each once.
type Roots [][]byte

// Read returns the certificates in PEM files and in the JVM's stores. It skips a
// file that cannot be read, as the programs that are given it do.
func Read(paths ...string) (roots Roots) {
	for i, path := range paths {
		if path == "" || slices.Contains(paths[:i], path) {
			continue
		}
		data, _ := safefile.ReadHeadFollow(path, 16<<20)
		if !bytes.Contains(data, []byte("-----BEGIN")) {
			roots = append(roots, embedded(data)...)
			continue
		}
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				roots = append(roots, block.Bytes)
			}
		}
	}
	return Roots{}.With(roots...)
}

// embedded finds the certificates in a JKS or PKCS #12 store of roots, neither of
// which is enciphered, by the bytes with which every X.509 v3 certificate begins.
func embedded(data []byte) (roots Roots) {
	for {
		at := bytes.Index(data, []byte{0xa0, 3, 2, 1, 2})
		if at < 0 {
			return roots
		}
		for _, start := range []int{at - 8, at - 7} { // after two SEQUENCE headers
			if start >= 0 && data[start] == 0x30 && data[start+1] == 0x82 && data[start+4] == 0x30 {
				roots = append(roots, data[start:min(len(data), start+4+int(binary.BigEndian.Uint16(data[start+2:])))])
			}
		}
		data = data[at+1:]
	}
}

// With returns r and more.
func (r Roots) With(more ...[]byte) Roots {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(r, more), func(der []byte) bool {
		again := seen[string(der)]
		seen[string(der)] = true
		return again
	})
}

// Pool returns r and the system's roots.
func (r Roots) Pool() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(r.PEM())
	return pool
}

// PEM returns r as a bundle.
func (r Roots) PEM() []byte {
	var out bytes.Buffer
	for _, der := range r {
		_ = pem.Encode(&out, &pem.Block{Type: "CERTIFICATE", Bytes: der}) // a buffer cannot fail
	}
	return out.Bytes()
}

// JKS returns r as a store that every JVM reads, with the usual password.
func (r Roots) JKS() ([]byte, error) {
	store := keystore.New()
	var err error
	for i, der := range r {
		err = errors.Join(err, store.SetTrustedCertificateEntry(strconv.Itoa(i), keystore.TrustedCertificateEntry{
			CreationTime: time.Unix(0, 0), Certificate: keystore.Certificate{Type: "X509", Content: der},
		}))
	}
	var out bytes.Buffer
	err = errors.Join(err, store.Store(&out, []byte("changeit")))
	return out.Bytes(), err
}

// JavaStores returns the stores of the JDKs in these directories, which may be globs,
// free of links.
func JavaStores(homes ...string) (stores []string) {
	for _, home := range homes {
		for _, inside := range strings.Fields("lib/security/cacerts jre/lib/security/cacerts") {
			found, _ := filepath.Glob(filepath.Join(home, inside)) // a malformed pattern finds nothing
			for _, path := range found {
				if path, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) && !slices.Contains(stores, path) {
					stores = append(stores, path)
				}
			}
		}
	}
	return stores
}
