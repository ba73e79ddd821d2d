package network

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"net"
	"sync"
	"time"
)

// An authority signs the certificates by which the proxy poses as a server. Its key
// lives in belay's memory alone, and only the session's commands trust it.
type authority struct {
	key  *ecdsa.PrivateKey
	root *x509.Certificate
	// serverKey is the key of every certificate that it issues.
	serverKey *ecdsa.PrivateKey

	mu     sync.Mutex
	issued map[string]*tls.Certificate
}

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// The name is new each time, so that a belay inside another keeps the two apart.
	template := certificate("belay session " + rand.Text()[:8])
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	serverKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	root, err := x509.ParseCertificate(der)
	return &authority{key: key, root: root, serverKey: serverKey}, err
}

func certificate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true,
		NotBefore: now.AddDate(0, 0, -1), NotAfter: now.AddDate(1, 0, 0),
	}
}

// issue returns a certificate for one name or address.
func (a *authority) issue(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if issued := a.issued[host]; issued != nil {
		return issued, nil
	}
	template := certificate("belay")
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.root, a.serverKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	issued := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.serverKey}
	put(&a.issued, host, issued)
	return issued, nil
}

// Pin returns the SHA-256 of the public key with which the proxy poses as a server, in base64.
func (p *Proxy) Pin() string {
	info, _ := x509.MarshalPKIXPublicKey(p.authority.serverKey.Public()) // a P-256 key always can be
	sum := sha256.Sum256(info)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Root returns the certificate that commands must trust.
func (p *Proxy) Root() *x509.Certificate { return p.authority.root }
