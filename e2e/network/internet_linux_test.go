package network

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

// hosts all serve HTTP, HTTPS, and on port 7000 a stream and datagrams.
var hosts = map[string]string{"files.test": "203.0.113.5", "other.test": "203.0.113.6", "inside.test": "10.9.8.7", "link.test": "169.254.7.7"}

// behindProxy is a name that only a company's proxy knows.
const nameServer, behindProxy = "10.9.8.53", "far.test"

// An internet records all that arrives. Tests add handlers to its mux, under their marks.
type internet struct {
	authority string // in PEM
	mux       *http.ServeMux

	mu   sync.Mutex
	seen []string
}

var theInternet = sync.OnceValues(func() (*internet, error) {
	n := &internet{mux: http.NewServeMux()}
	n.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n.see(r.URL.Path + " holds " + string(body))
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintln(w, "served", r.Header.Get("Authorization"))
	})
	// A local route makes addresses answer here without being the machine's own, which would be private.
	setup := exec.Command("sh", "-ec", `PATH=$PATH:/usr/sbin:/sbin; ip link set lo up
		for block in 203.0.113.0 10.9.8.0 169.254.7.0; do ip route add local $block/24 dev lo; done
		file=$(mktemp); echo nameserver `+nameServer+` > $file; mount --make-rprivate /; mount --bind $file /etc/resolv.conf; chmod 644 $file`)
	setup.Env = append(os.Environ(), "TMPDIR="+filepath.Dir(harness.Binary())) // which is removed at the end
	if out, err := setup.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	certificate, err := n.certify()
	if err != nil {
		return nil, err
	}
	for _, addr := range hosts {
		err = errors.Join(err, n.serve(addr, certificate))
	}
	names, failure := net.ListenPacket("udp", nameServer+":53")
	if failure == nil {
		go n.serveNames(names)
	}
	return n, errors.Join(err, failure)
})

func startInternet(t testing.TB) *internet {
	n, err := theInternet()
	testenv.Must(t, err)
	return n
}

func newMark() string { return strings.ToLower(rand.Text()[:12]) }

func (n *internet) certify() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "company"}, NotBefore: from, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	site := &x509.Certificate{Subject: pkix.Name{CommonName: "site"}, NotBefore: from, NotAfter: until, DNSNames: append(slices.Collect(maps.Keys(hosts)), behindProxy)}
	rootDER, err1 := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	siteDER, err2 := x509.CreateCertificate(rand.Reader, site, root, key.Public(), key)
	n.authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: rootDER}))
	return tls.Certificate{Certificate: [][]byte{siteDER}, PrivateKey: key}, errors.Join(err1, err2)
}

func (n *internet) serve(addr string, certificate tls.Certificate) error {
	plain, err1 := net.Listen("tcp", addr+":80")
	secure, err2 := net.Listen("tcp", addr+":443")
	stream, err3 := net.Listen("tcp", addr+":7000")
	datagrams, err4 := net.ListenPacket("udp", addr+":7000")
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	server := func() *http.Server {
		return &http.Server{Handler: n, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	}
	go func() { _ = server().Serve(plain) }()
	go func() { _ = server().ServeTLS(secure, "", "") }()
	go n.serveStream(stream)
	go func() {
		for data := make([]byte, 2048); ; {
			size, _, _ := datagrams.ReadFrom(data)
			n.see(string(data[:size]))
		}
	}()
	return nil
}

func (n *internet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	n.see(fmt.Sprintf("%s %s%s %v %s:%s", r.Method, r.Host, r.RequestURI, r.Header, user, password))
	n.mux.ServeHTTP(w, r)
}

// serveStream speaks first, as a database does, and answers one line.
func (n *internet) serveStream(ln net.Listener) {
	for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
		go func() {
			defer conn.Close()
			var line string
			fmt.Fprintln(conn, "hello")
			_, _ = fmt.Fscanln(conn, &line)
			n.see(line)
			fmt.Fprintln(conn, "served")
		}()
	}
}

func (n *internet) serveNames(conn net.PacketConn) {
	for data := make([]byte, 2048); ; {
		size, from, _ := conn.ReadFrom(data)
		var m dnsmessage.Message
		if n.see("query " + string(data[:size])); m.Unpack(data[:size]) != nil || len(m.Questions) != 1 {
			continue
		}
		q := m.Questions[0]
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		if addr, ok := hosts[strings.TrimSuffix(q.Name.String(), ".")]; !ok {
			m.RCode = dnsmessage.RCodeNameError
		} else if q.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: netip.MustParseAddr(addr).As4()}}}
		}
		reply, _ := m.Pack()
		_, _ = conn.WriteTo(reply, from)
	}
}

func (n *internet) see(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seen = append(n.seen, text)
}

// take removes and returns what holds mark.
func (n *internet) take(mark string) (all string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seen = slices.DeleteFunc(n.seen, func(text string) bool {
		if strings.Contains(text, mark) {
			all += text + "\n"
		}
		return strings.Contains(text, mark)
	})
	return all
}
