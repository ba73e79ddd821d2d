package network

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
)

const realToken, dummyToken = "real-51d0e7b3a9c4f268", "dummy-0123456789abcdef"

func basic(password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("u:"+password))
}

func TestACredentialGoesToItsHostOverTLS(t *testing.T) {
	n := newInternet(t, Guarded, "c.test")
	n.begin(Asker{Credentials: []Credential{{Dummy: dummyToken, Value: realToken, Hosts: []string{"a.test", "c.test"}}}})
	for name, client := range n.clients() {
		for site, real := range map[string]bool{"https://a.test": true, "https://c.test": true, "http://a.test": false, "https://b.test": false} {
			n.send(client, "GET "+site+"/"+dummyToken, "X-Key: "+dummyToken, basic(dummyToken))
			arrived := n.take()
			if strings.Contains(arrived, "["+realToken) != real || strings.Contains(arrived, basic(realToken)[15:]) != real || !strings.Contains(arrived, "/"+dummyToken) {
				t.Errorf("%s, %s: %s arrived", site, name, arrived)
			}
		}
	}
	n.want("--host a.test", "POST https://a.test/ x", "X-Key: "+dummyToken)
	n.begin(Asker{})
	if n.do("GET https://a.test/", "X-Key: "+dummyToken); strings.Contains(n.take(), realToken) {
		t.Error("another command could use the credential")
	}
}

func TestAnEchoIsConcealed(t *testing.T) {
	n := newInternet(t, Guarded)
	n.begin(Asker{Credentials: []Credential{{Dummy: dummyToken, Value: realToken, Hosts: []string{"a.test"}}}})
	n.handler = func(w http.ResponseWriter, r *http.Request) {
		echo := "Authorization: " + r.Header.Get("Authorization")
		w.Header().Set("Echo", echo)
		w.Header().Set("Content-Encoding", r.URL.RawQuery)
		if r.URL.RawQuery != "gzip" {
			fmt.Fprint(w, echo, r.Header.Get("Range"))
			return
		}
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, echo)
		packed.Close()
	}
	for _, header := range []string{"Authorization: Bearer " + dummyToken, basic(dummyToken)} {
		for _, encoding := range []string{"identity", "gzip"} {
			if got := n.do("GET https://a.test/?"+encoding, header, "Range: bytes=0-3"); got != header+header {
				t.Errorf("%s: got %q", encoding, got)
			}
		}
		if got := n.do("GET https://a.test/?br", header); !strings.Contains(got, "cannot be searched") {
			t.Errorf("got %q", got)
		}
	}
}

func TestAnEchoInPiecesIsConcealed(t *testing.T) {
	s := new(secrets)
	s.hide(realToken, dummyToken)
	const text = "real-real-5 %[1]s%[1]s real"
	got, _ := io.ReadAll(&concealer{secrets: s, resp: new(http.Response), source: iotest.OneByteReader(strings.NewReader(fmt.Sprintf(text, realToken)))})
	if string(got) != fmt.Sprintf(text, dummyToken) {
		t.Errorf("got %q", got)
	}
}

func TestAPersonBindsACredentialThatHasNoHost(t *testing.T) {
	token := Credential{Dummy: dummyToken, Value: realToken, Name: "pypi", Header: "Authorization"}
	n := newInternet(t, Guarded, "a.test", "*.test")
	n.begin(Asker{Credentials: []Credential{token}})
	n.want("--host pypi@a.test", "POST https://a.test/ x", basic(dummyToken))
	n.want(served, "POST https://a.test/ x")

	for _, stored := range []string{"", "pypi@a.test"} {
		n = newInternet(t, Guarded, stored)
		n.answering(nil, token)
		n.do("POST https://a.test/ x", basic(dummyToken), "X-Other: "+dummyToken)
		if arrived := n.take(); !strings.Contains(arrived, basic(realToken)[15:]) || strings.Contains(arrived, realToken) || (len(n.asked()) == 1) != (stored == "") {
			t.Errorf("with %q stored, %v was asked and %q arrived", stored, n.asked(), arrived)
		}
	}
}

func TestAShortDummyIsReplacedOnlyAsAWord(t *testing.T) {
	s := &secrets{credentials: []Credential{{Dummy: "4821", Value: "9999"}}}
	for sent, want := range map[string]string{"4821": "9999", "Pin 4821": "Pin 9999", "client/14821": "client/14821", "48215": "48215"} {
		if got := s.fill("X-Pin", sent); got != want {
			t.Errorf("%q left as %q", sent, got)
		}
	}
}
