package secret

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

func wide(text string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

// assignments are the ways in which people write one value.
var assignments = []string{
	"API_KEY=%s", "  API_KEY = %s  \t", "export API_KEY=%s", "set API_KEY=%s", `$env:API_KEY = "%s"`, "API_KEY: %s",
	`API_KEY="%s"`, "API_KEY='%s' # it's live", "API_KEY=`%s`", "API_KEY=“%s”", `API_KEY="%s`, "API_KEY=\u00a0%s\u00a0",
	"API_KEY=%s # live", "API_KEY=%s\t# live", "API_KEY=%s#live", "API_KEY=%s ; live", "export API_KEY=%s;", `API_KEY=%s \`,
	"#API_KEY=%s", "# export API_KEY=%s", "; API_KEY=%s", "export A=1 API_KEY=%s", "export API_KEY=%s B=2",
	"API_KEY=\"first line\n%s\nlast line\"", "API_KEY='\n%s'", "NAME=\"left open\nAPI_KEY=\"%s\"",
	"# Paste all of it, from -----BEGIN CERTIFICATE----- on\nAPI_KEY=%s",
}

// savings are the ways in which a file is saved.
var savings = []func(string) string{
	func(s string) string { return s },
	func(s string) string { return strings.TrimSuffix(s, "\n") },
	func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	func(s string) string { return wide("\ufeff"+s, binary.LittleEndian) },
	func(s string) string { return wide("\ufeff"+s, binary.BigEndian) },
	func(s string) string { return wide(s, binary.LittleEndian) },
}

func learns(t *testing.T, file, value string) {
	t.Helper()
	r := NewRedactor()
	r.AddFile(".env", Always, []byte(file))
	if got := r.String(value); got != Mark {
		t.Errorf("after %q, %q became %q", file, value, got)
	}
	if kept := "PORT=3000 production"; r.String(kept) != kept {
		t.Errorf("after %q, ordinary text became %q", file, r.String(kept))
	}
}

func dotenv(form, value string) string {
	return "PORT=3000\nNODE_ENV=production\n" + fmt.Sprintf(form, value) + "\n"
}

func TestConnectionStrings(t *testing.T) {
	const value = "made+up!value=="
	for _, form := range []string{
		"DB=Server=db.internal;Database=inventory-main;User Id=sa;Password=%s;",
		`DB="Server=db.internal; Pwd='%s'; Authentication=ActiveDirectoryPassword"`,
		"DB=jdbc:sqlserver://db.internal:1433;password={%s}",
		"BUS=Endpoint=sb://db.internal/;SharedAccessKeyName=RootManage;SharedAccessKey=%s",
		`{"ConnectionStrings": {"Main": "Server=db.internal;Password=%s"}}`,
	} {
		r := NewRedactor()
		r.AddFile(".env", Always, fmt.Appendf(nil, form, value))
		const kept = "db.internal inventory-main ActiveDirectoryPassword RootManage "
		if got := r.String(kept + value); got != kept+Mark {
			t.Errorf("after %q: %q", form, got)
		}
	}
}

func TestDotenvAsPeopleSaveIt(t *testing.T) {
	const value = "mädeup-value-77"
	for _, form := range assignments {
		for _, save := range savings {
			learns(t, save(dotenv(form, value)), value)
		}
	}
	const line = "API_KEY=made-up-value\n"
	for file, value := range map[string]string{
		"API_KEY=m\xe4deup-value":                                  "mädeup-value",
		"API_KEY=p\xe4ssw\xf6rt-\xe4\xf6\n":                        "p\ufffdssw\ufffdrt-\ufffd",
		"API_KEY=pässwört-äö\n":                                    "p\ufffdssw\ufffdrt-\ufffd\ufffd",
		"API_KEY=\x93\xfamade-up-value":                            "made-up-value", // Shift JIS
		wide("API_KEY=пароль-2024\n", binary.BigEndian):            "пароль-2024",
		wide(wide(line, binary.LittleEndian), binary.LittleEndian): "made-up-value", // UTF-32
		"API_KEY=m\xe4deup-value\n":                                "m\xe4deup-value",
		"A=1\n" + wide(line, binary.LittleEndian):                  "made-up-value",
		wide("\ufeffA=1\r\n", binary.LittleEndian) + line:          "made-up-value",
		`API_KEY="made\"up\\val\$ue"`:                              `made"up\val$ue`,
		`API_KEY="made-up-value\\" # "live"`:                       `made-up-value\`,
		`API_KEY='made'\''up-value'`:                               "made'up-value",
		`API_KEY: 'made''up-value'`:                                "made'up-value",
		"API_KEY=made-up#va;lue":                                   "made-up#va;lue",
		line:                                                       strings.TrimSuffix(wide("made-up-value", binary.LittleEndian), "\x00"),
	} {
		learns(t, file, value)
	}
}

func TestBinaryFileTeachesNothing(t *testing.T) {
	r := NewRedactor()
	r.AddFile("a.p12", Always, []byte("\x01\x02\x00\ncommon-library-name\n"))
	if r.current() != nil {
		t.Error("it learned a value")
	}
}

func FuzzDotenv(f *testing.F) {
	f.Add("NAME=\"open\n-----BEGIN X-----", uint8(6), uint8(4), uint64(1))
	f.Fuzz(func(t *testing.T, before string, form, saving uint8, n uint64) {
		value := fmt.Sprint("made-up-", n)
		// Whatever text comes first, it must not hide the assignment.
		before = strings.ReplaceAll(strings.ToValidUTF8(before, ""), "\x00", "")
		file := "A=1\n" + before + "\n" + fmt.Sprintf(assignments[int(form)%12], value) + "\n"
		r := NewRedactor()
		r.AddFile(".env", Always, []byte(savings[int(saving)%len(savings)](file)))
		if len(file) < MaxFile/4 && strings.Contains(r.String(value), value) && !strings.Contains(before, "-----BEGIN ") {
			t.Errorf("%q is not redacted after %q", value, file)
		}
	})
}
