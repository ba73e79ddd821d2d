package media

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"slices"
	"strings"
	"testing"

	"belay/internal/llm"
)

func drawn(format string, width, height int) []byte {
	var b bytes.Buffer
	switch img := image.NewGray(image.Rect(0, 0, width, height)); format {
	case "png":
		_ = png.Encode(&b, img)
	case "jpeg":
		_ = jpeg.Encode(&b, img, nil)
	default:
		_ = gif.Encode(&b, img, nil)
	}
	return b.Bytes()
}

func TestImage(t *testing.T) {
	const exif = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	turned := slices.Insert(drawn("jpeg", 40, 20), 2, []byte(exif)...)
	for name, c := range map[string]struct {
		data          []byte
		format        string
		width, height int
		same          bool
	}{
		"small":       {drawn("png", 30, 20), "png", 30, 20, true},
		"bad profile": {slices.Insert(drawn("png", 3, 2), 33, []byte("\x00\x00\x00\x01iCCPxbad!")...), "png", 3, 2, false},
		"wide":        {drawn("png", 4000, 100), "png", 2000, 50, false},
		"thin":        {drawn("png", 1, 9000), "png", 1, 2000, false},
		"gif":         {drawn("gif", 3, 2), "png", 3, 2, false},
		"turned":      {turned, "jpeg", 20, 40, false},
	} {
		p, err := Image(name, c.data)
		config, format, _ := image.DecodeConfig(bytes.NewReader(p.Data))
		if err != nil || format != c.format || p.MediaType != "image/"+format || config.Width != c.width || config.Height != c.height || bytes.Equal(p.Data, c.data) != c.same {
			t.Errorf("%s: %s, %s, %v", name, p.MediaType, p.Text, err)
		}
	}
}

func TestBadImagesLeaveANote(t *testing.T) {
	bomb := drawn("png", 1, 1)
	binary.BigEndian.PutUint64(bomb[16:], 60000<<32|60000)
	binary.BigEndian.PutUint32(bomb[29:], crc32.ChecksumIEEE(bomb[12:29]))
	for want, data := range map[string][]byte{"60000×60000": bomb, "cut short": drawn("png", 500, 500)[:60], "not a PNG": []byte("<svg/>")} {
		texts, media := Prepare([]llm.Part{{Name: "x", Data: data}})
		if media != nil || !strings.Contains(llm.PartsText(texts), want) {
			t.Errorf("%s: %v", want, texts)
		}
	}
}

func FuzzImage(f *testing.F) {
	for _, format := range []string{"png", "jpeg", "gif"} {
		f.Add(drawn(format, 2, 2))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := Image("x", data); err == nil && !IsImage(p.Data) {
			t.Errorf("gave a %s that is no image", p.MediaType)
		}
	})
}
