package trust

import (
	"crypto/sha1" //nolint:gosec // NSS finds a certificate's trust by this hash
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"strings"
)

// NSS returns a cert9.db that trusts root for servers. Chromium reads no other store.
//
// It is an SQLite database with two rows of PKCS #11 attributes: the certificate, and
// the trust in it. They are written here because NSS's certutil is seldom installed,
// and an SQLite library would double the size of belay.
func NSS(root *x509.Certificate) ([]byte, error) {
	serial, err := asn1.Marshal(root.SerialNumber)
	if err != nil {
		return nil, err
	}
	const certificate, trust, anchor, none = 1, 0xce534353, 0xce534352, 0xce534353
	word := func(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }
	yes, no, hash := []byte{1}, []byte{0}, sha1.Sum(root.Raw) //nolint:gosec // see the import
	columns := []struct {
		name        string // "a" and the attribute's number
		cert, trust any
	}{
		{"id", uint8(1), uint8(2)},
		{"a0", word(certificate), word(trust)}, // class
		{"a1", yes, yes},                       // token
		{"a2", no, no},                         // private
		{"a3", []byte("belay"), nil},           // label
		{"a11", root.Raw, nil},                 // value
		{"a80", word(0), nil},                  // X.509
		{"a81", root.RawIssuer, root.RawIssuer},
		{"a82", serial, serial},
		{"a101", root.RawSubject, nil},
		{"a102", root.SubjectKeyId, nil},
		{"a170", yes, yes},               // modifiable
		{"ace536358", nil, word(anchor)}, // for servers
		{"ace536359", nil, word(none)},   // clients
		{"ace53635a", nil, word(none)},   // code
		{"ace53635b", nil, word(none)},   // mail
		{"ace536360", nil, no},           // step-up
		{"ace5363b4", nil, hash[:]},
		{"ace5363b5", nil, nil}, // MD5
	}
	var names []string
	var certRow, trustRow []any
	for _, c := range columns {
		names, certRow, trustRow = append(names, c.name), append(certRow, c.cert), append(trustRow, c.trust)
	}
	schema := []any{"table", "nssPublic", "nssPublic", uint8(2), "CREATE TABLE nssPublic(" + strings.Join(names, ",") + ")"}
	file := append(leafPage(100, schema), leafPage(0, certRow, trustRow)...)
	copy(file, "SQLite format 3\x00\x10\x00\x01\x01\x00\x40\x20\x20") // pages of 4096 bytes
	file[47], file[59] = 4, 1                                         // the schema's format; UTF-8
	return file, nil
}

// leafPage lays rows out as one page of a table, with its header at start. See
// "Database File Format" in SQLite's documentation.
func leafPage(start int, rows ...[]any) []byte {
	page := make([]byte, 4096)
	end := len(page)
	for i, row := range rows {
		payload := record(row)
		cell := append(append(varint(len(payload)), byte(i+1)), payload...)
		end -= len(cell)
		copy(page[end:], cell)
		binary.BigEndian.PutUint16(page[start+8+2*i:], uint16(end))
	}
	page[start], page[start+4] = 13, byte(len(rows))
	binary.BigEndian.PutUint16(page[start+5:], uint16(end))
	return page
}

// record encodes a row of nulls, small numbers, texts and blobs.
func record(row []any) []byte {
	var types, values []byte
	for _, value := range row {
		switch v := value.(type) {
		case uint8:
			types, values = append(types, 1), append(values, v)
		case string:
			types, values = append(types, varint(13+2*len(v))...), append(values, v...)
		case []byte:
			types, values = append(types, varint(12+2*len(v))...), append(values, v...)
		default:
			types = append(types, 0)
		}
	}
	return append(append(varint(1+len(types)), types...), values...)
}

// varint encodes a number below 16,384.
func varint(n int) []byte {
	if n < 0x80 {
		return []byte{byte(n)}
	}
	return []byte{0x80 | byte(n>>7), byte(n & 0x7f)}
}
