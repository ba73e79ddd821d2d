package cell

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxFrame bounds a frame from the worker.
const maxFrame = 32 << 20

var errProtocol = errors.New("the worker broke the protocol")

// A frame is what a worker may say: a four-byte big-endian length, then this as JSON.
type frame struct {
	Type   string          `json:"type"` // ready, output, call or done
	Text   string          `json:"text"`
	Op     string          `json:"op"`
	Args   json.RawMessage `json:"args"`
	Failed bool            `json:"failed"`
}

func readFrame(r io.Reader) (f frame, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return f, err
	}
	if size > maxFrame {
		return f, fmt.Errorf("%w: a frame of %d bytes is over the limit of %d", errProtocol, size, maxFrame)
	}
	// The buffer grows with what arrives, not with what is claimed.
	var body bytes.Buffer
	if _, err := io.CopyN(&body, r, int64(size)); err != nil {
		return f, err
	}
	if json.Unmarshal(body.Bytes(), &f) != nil {
		return frame{}, fmt.Errorf("%w: a frame is not a JSON object", errProtocol)
	}
	return f, nil
}

func writeFrame(w io.Writer, v any) error {
	body, err := json.Marshal(v)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
	return err
}
