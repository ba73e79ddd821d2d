package network

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// maxReadBody is the largest body of a read. An audit of 10,000 packages has 400 KB.
const maxReadBody = 2 << 20

// describe names a request for a person.
func describe(r *http.Request) string {
	switch {
	case r.Header.Get("Upgrade") != "":
		return "an upgrade to WebSocket or another protocol"
	case r.ContentLength > 0:
		return r.Method + " of " + size(r.ContentLength)
	case r.ContentLength < 0:
		return r.Method + " of unknown size"
	}
	return r.Method
}

// postsToFetch reports whether r is a git fetch or a package audit, which are reads
// although they post a body.
func postsToFetch(r *http.Request) bool {
	return r.Method == http.MethodPost && r.ContentLength <= maxReadBody && slices.ContainsFunc([]string{
		"/git-upload-pack", "/info/lfs/objects/batch",
		"/-/npm/v1/security/advisories/bulk", "/-/npm/v1/security/audits", "/-/npm/v1/security/audits/quick",
	}, func(end string) bool { return strings.HasSuffix(r.URL.Path, end) })
}

// fetches reports whether r has the form of a read.
func fetches(r *http.Request) bool {
	// Many servers take the method from one of these.
	for _, name := range []string{"Upgrade", "X-Http-Method-Override", "X-Http-Method", "X-Method-Override"} {
		if len(r.Header.Values(name)) > 0 {
			return false
		}
	}
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.ContentLength == 0 || postsToFetch(r)
}

// asRead returns all that r would carry out, or nil if r is not a read.
func (e *exchange) asRead(w http.ResponseWriter, r *http.Request) (fields []string) {
	if !fetches(r) {
		return nil
	}
	if postsToFetch(r) {
		body, ok := e.takeBody(w, r)
		if !ok {
			return nil
		}
		fields = append(fields, string(body))
	}
	r.Trailer = nil
	// npm tells the registry each package's hash, which no server needs and nothing compresses.
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Pacote-") })
	if !e.proxy.budget.follows(r.URL) {
		fields = append(fields, r.URL.RequestURI())
	}
	// What is the same in all of a client's requests is one field, which costs next
	// to nothing after the first time.
	steady := []string{r.Method, r.URL.Scheme, r.URL.Host, r.Host}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		for _, value := range r.Header[name] {
			if steady = append(steady, name); strings.HasPrefix(name, "Accept") || name == "User-Agent" || name == "Connection" {
				steady = append(steady, value)
			} else {
				fields = append(fields, value)
			}
		}
	}
	return append(fields, strings.Join(steady, "\n"))
}

// takeBody reads the body of r, unpacked, and leaves an equal one to be sent. It
// reports false for one that is too long, too slow or not understood, which is left
// as it came.
func (e *exchange) takeBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(e.proxy.patience)) // both protocols have deadlines
	sent, err := io.ReadAll(io.LimitReader(r.Body, maxReadBody+1))
	if err != nil {
		return nil, false
	}
	_ = control.SetReadDeadline(time.Time{})
	if len(sent) > maxReadBody {
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(sent), r.Body))
		return nil, false
	}
	body, ok = sent, true
	if strings.EqualFold(r.Header.Get("Content-Encoding"), "gzip") {
		body, sent, ok = repack(sent)
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(sent)), int64(len(sent)), nil
	return body, ok
}

// repack unpacks gzip and packs it anew, because a gzip file has room for bytes
// that are not in its content.
func repack(packed []byte) (content, repacked []byte, ok bool) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(reader, maxReadBody+1))
	}
	if err != nil || len(content) > maxReadBody {
		return nil, packed, false
	}
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write(content) // a buffer cannot fail
	_ = writer.Close()
	return content, out.Bytes(), true
}
