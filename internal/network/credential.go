package network

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// A Credential is a secret that commands use and never hold.
type Credential struct {
	// Commands see Dummy. In the headers of a request to one of Hosts, written as in
	// [Rules], Value takes its place.
	Dummy, Value string
	Hosts        []string
	// Name, if set, is that of a credential whose settings name no host. A person is
	// asked when a request first carries it, and the entry "NAME@HOST" binds it.
	Name string
	// Plain lets it go without TLS. It is for one that the user stored with an http URL.
	Plain bool
	// Header, if set, is the only header that it goes in.
	Header string
}

// minConcealed is the shortest value that replies are searched for. A shorter one
// occurs in downloads by chance, and replacing it would corrupt them.
const minConcealed = 8

// minDummy is the shortest dummy that cannot occur in a header by chance. A shorter
// one is replaced only as a header's last word.
const minDummy = 12

// bound reports whether the command has a credential that is, or may come to be, for t.
func (c *Command) bound(t *target) bool {
	return slices.ContainsFunc(c.asker.Credentials, func(credential Credential) bool {
		return c.binds(credential, t) || credential.Name != "" && isName(t.host) && !isLocalhost(t.host) && t.port == 443
	})
}

func (c *Command) binds(credential Credential, t *target) bool {
	return listed(credential.Hosts, t.String()) || credential.Name != "" && c.names(credential.Name+"@"+t.String())
}

// bind asks a person about each credential that r carries and that has no host yet.
// Their yes also lets the command send to that host.
func (c *Command) bind(r *http.Request, to *route) error {
	for _, credential := range c.asker.Credentials {
		if credential.Name == "" || to.scheme != "https" {
			continue
		}
		sent := r.Header.Get("Authorization")
		if trial := (secrets{credentials: []Credential{credential}}); trial.fill("Authorization", sent) == sent {
			continue
		}
		entry := entryFor(to.String())
		q := Question{
			Host: credential.Name + "@" + entry, What: fmt.Sprintf("%s with your %s token to %s", describe(r), credential.Name, to),
			Why: "your settings do not say which host that token is for, as a [[sandbox.credentials]] entry would",
		}
		if settled := func() bool { return c.binds(credential, to.target) }; !settled() {
			if err := c.ask(r.Context(), q, settled, func() { c.grant(q.Host) }); err != nil {
				return err
			}
		}
		c.grant(entry)
	}
	return nil
}

// secrets are the credentials of one request.
type secrets struct {
	credentials []Credential
	// swaps lead from what the server may echo back to what the command knows.
	swaps []swap
}

type swap struct{ real, dummy []byte }

func (c *Command) credentialsFor(r *route) *secrets {
	s := new(secrets)
	for _, credential := range c.asker.Credentials {
		if !c.binds(credential, r.target) {
			continue
		}
		if r.scheme == "https" || credential.Plain {
			s.credentials = append(s.credentials, credential)
		}
		s.hide(credential.Value, credential.Dummy)
	}
	return s
}

func (s *secrets) hide(real, dummy string) {
	if len(real) >= minConcealed {
		s.swaps = append(s.swaps, swap{[]byte(real), []byte(dummy)})
	}
}

// insert puts the real values into a request that is about to leave.
func (s *secrets) insert(r *http.Request) {
	for name, values := range r.Header {
		for i, value := range values {
			if values[i] = s.fill(name, value); values[i] != value {
				r.Header.Del("Range") // an echo could be fetched in parts too short to find
			}
		}
	}
	if len(s.swaps) > 0 {
		r.Header.Set("Accept-Encoding", "identity")
		r.Header.Del("Sec-Websocket-Extensions")
	}
}

func (s *secrets) fill(header, value string) string {
	replace := func(text string) string {
		for _, c := range s.credentials {
			switch rest, last := strings.CutSuffix(text, c.Dummy); {
			case c.Header != "" && !strings.EqualFold(c.Header, header):
			case len(c.Dummy) >= minDummy:
				text = strings.ReplaceAll(text, c.Dummy, c.Value)
			case last && (rest == "" || strings.ContainsAny(rest[len(rest)-1:], " :=")):
				text = rest + c.Value
			}
		}
		return text
	}
	filled := replace(value)
	scheme, encoded, _ := strings.Cut(value, " ")
	login, err := base64.StdEncoding.DecodeString(encoded)
	if filled != value || !strings.EqualFold(scheme, "Basic") || err != nil || replace(string(login)) == string(login) {
		return filled
	}
	real := base64.StdEncoding.EncodeToString([]byte(replace(string(login))))
	s.hide(real, encoded)
	s.hide(strings.TrimRight(real, "="), strings.TrimRight(encoded, "="))
	return scheme + " " + real
}

// conceal puts the dummies back wherever a reply echoes a real value.
func (s *secrets) conceal(resp *http.Response) error {
	if len(s.swaps) == 0 {
		return nil
	}
	s.concealHeader(resp.Header)
	var source io.Reader = resp.Body
	resized := slices.ContainsFunc(s.swaps, func(w swap) bool { return len(w.real) != len(w.dummy) })
	switch encoding := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ",")); {
	case encoding == "", encoding == "identity", resp.Body == http.NoBody, resp.Request.Method == http.MethodHead:
	case encoding == "gzip":
		unpacked, err := gzip.NewReader(resp.Body)
		if err != nil {
			return err
		}
		source, resized = unpacked, true
		resp.Header.Del("Content-Encoding")
	default:
		return fmt.Errorf("its reply is packed with %.20q although none was accepted, and cannot be searched for the credential", encoding)
	}
	if resized && resp.Request.Method != http.MethodHead {
		resp.Header.Del("Content-Length")
		resp.ContentLength = -1
	}
	body := &concealer{secrets: s, source: source, resp: resp, Closer: resp.Body}
	if upgraded, ok := resp.Body.(io.Writer); ok {
		resp.Body = struct {
			io.ReadCloser
			io.Writer
		}{body, upgraded}
	} else {
		resp.Body = body
	}
	return nil
}

func (s *secrets) concealHeader(header http.Header) {
	for _, values := range header {
		for i, value := range values {
			values[i] = string(s.replace([]byte(value)))
		}
	}
}

func (s *secrets) replace(data []byte) []byte {
	for _, w := range s.swaps {
		if bytes.Contains(data, w.real) {
			data = bytes.ReplaceAll(data, w.real, w.dummy)
		}
	}
	return data
}

// A concealer replaces real values in a stream. It holds back only an end that could
// be the start of one, so that events still arrive at once.
type concealer struct {
	*secrets
	io.Closer
	source      io.Reader
	resp        *http.Response
	ready, held []byte
	err         error
}

func (c *concealer) Read(p []byte) (int, error) {
	for len(c.ready) == 0 && c.err == nil && len(p) > 0 {
		var n int
		n, c.err = c.source.Read(p)
		data := c.replace(slices.Concat(c.held, p[:n]))
		keep := 0
		for _, w := range c.swaps {
			for length := min(len(w.real)-1, len(data)); length > keep && !errors.Is(c.err, io.EOF); length-- {
				if bytes.HasSuffix(data, w.real[:length]) {
					keep = length
				}
			}
		}
		c.ready, c.held = data[:len(data)-keep], data[len(data)-keep:]
	}
	n := copy(p, c.ready)
	if c.ready = c.ready[n:]; len(c.ready) > 0 || c.err == nil {
		return n, nil
	}
	c.concealHeader(c.resp.Trailer)
	return n, c.err
}
