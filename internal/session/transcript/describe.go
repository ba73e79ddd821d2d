package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
)

// describe reads what a listing shows from the two ends of a log, and stops early at a
// session of another dir. An unreadable session is listed by its id.
func (s Store) describe(f *Stored, dir string) {
	file, err := os.Open(s.Path(f.ID))
	if err != nil {
		return
	}
	defer file.Close()
	for lines := bufio.NewReader(file); f.Turns == 0 && err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		var r Record
		if wanted := f.Dir == "" || bytes.HasPrefix(line, []byte(`{"type":"turn"`)); !wanted || json.Unmarshal(line, &r) != nil {
			continue
		}
		switch r.Type {
		case TypeSession:
			f.Dir = r.Dir
			if dir != "" && dir != r.Dir {
				return
			}
		case TypeTurn:
			f.Prompt, f.Turns = r.Text, max(lastTurn(file), 1)
		}
	}
}

// lastTurn reads a log backwards, as far as a record that gives a turn's number: as a rule, the last.
func lastTurn(file *os.File) int {
	const (
		longest  = 64 // of a record's start, up to the end of its number
		maxChunk = 256 << 10
	)
	end, err := file.Seek(0, io.SeekEnd)
	for size := int64(4 << 10); end > 0 && err == nil; size = min(2*size, maxChunk) {
		start := max(end-size, 0)
		chunk := make([]byte, end-start+longest*2)
		n, _ := file.ReadAt(chunk, start) // the last chunk is short
		chunk, end = chunk[:n], start
		for at := len(chunk); at > 0; {
			at = max(bytes.LastIndex(chunk[:at], []byte("\n"+`{"type":"`)), 0)
			if number := turnNumber(chunk[at:min(at+2*longest, len(chunk))]); number > 0 {
				return number
			}
		}
	}
	return 0
}

// turnNumber returns the number in the start of a record that begins or ends a turn, or 0.
func turnNumber(start []byte) int {
	if !bytes.HasPrefix(start, []byte("\n"+`{"type":"turn",`)) && !bytes.HasPrefix(start, []byte("\n"+`{"type":"end","number"`)) {
		return 0
	}
	_, rest, _ := bytes.Cut(start, []byte(`"number":`))
	digits, _, _ := bytes.Cut(bytes.ReplaceAll(rest, []byte("}"), []byte(",")), []byte(","))
	var number int
	_ = json.Unmarshal(digits, &number) // a torn record gives none
	return number
}
