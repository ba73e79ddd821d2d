package safefile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
)

// ReadJournal calls each with every whole record of the journal at path, in order, and
// stops at its first error. The line is valid JSON, and is each's to keep.
// Torn and overlong lines are passed over and counted in skipped; NUL bytes and
// empty lines are ignored. A missing file is an error that wraps fs.ErrNotExist.
func ReadJournal(path string, each func(line []byte) error) (skipped int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return readRecords(file, MaxRecord, each)
}

func readRecords(from io.Reader, limit int, each func(line []byte) error) (skipped int, err error) {
	r := bufio.NewReaderSize(nulsAsBreaks{from}, 64<<10)
	for {
		line, err := r.ReadSlice('\n')
		line = bytes.Clone(line)
		for errors.Is(err, bufio.ErrBufferFull) {
			var more []byte
			if more, err = r.ReadSlice('\n'); len(line) <= limit {
				line = append(line, more...)
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return skipped, err
		}
		switch record := bytes.TrimSpace(line); {
		case len(record) == 0:
		case len(line) > limit || !json.Valid(record):
			skipped++
		default:
			if err := each(record); err != nil {
				return skipped, err
			}
		}
		if err != nil {
			return skipped, nil
		}
	}
}

// nulsAsBreaks parts the records on either side of the zeros that a file system
// leaves where a power cut lost a block.
type nulsAsBreaks struct{ io.Reader }

func (r nulsAsBreaks) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if first := bytes.IndexByte(p[:n], 0); first >= 0 {
		for i := first; i < n; i++ {
			if p[i] == 0 {
				p[i] = '\n'
			}
		}
	}
	return n, err
}
