// Package media turns an image into a part that every model API takes. It does so
// once, when the image enters a conversation, so that later requests repeat the
// same bytes and providers' caches keep hitting.
package media

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"net/http"
	"slices"
	"sync"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/webp" // imaging registers the other decoders

	"belay/internal/llm"
	"belay/internal/text"
)

const (
	// MaxBytes is the size of the largest image file.
	MaxBytes = 32 << 20
	// maxPixels bounds what is decoded. It takes a phone's 48-megapixel photo.
	maxPixels = 50_000_000
	// maxSide and maxSent are within every provider's limits, also for many images at once.
	maxSide = 2000
	maxSent = 3 << 20
	// pixelsPerToken is about what providers charge.
	pixelsPerToken = 750
)

// decoding keeps images that arrive together from taking their memory together.
var decoding sync.Mutex

// IsImage reports whether a file that starts with head is a PNG, JPEG, GIF or WebP image.
func IsImage(head []byte) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, http.DetectContentType(head))
}

// Image checks data, and returns it as a PNG or JPEG of at most 2,000 pixels a side.
// The part's Text describes it.
func Image(name string, data []byte) (llm.Part, error) {
	part, err := convert(name, data)
	if err != nil {
		err = fmt.Errorf("%s cannot be shown: %w", name, err)
	}
	return part, err
}

// Prepare separates the media among parts from the text. Each image goes through Image,
// unless it has already, and leaves its description among the texts, or why it is left out.
func Prepare(parts []llm.Part) (texts, media []llm.Part) {
	for _, p := range parts {
		var err error
		if p.Data != nil && p.Digest == "" {
			if p, err = Image(p.Name, p.Data); err != nil {
				p.Text = err.Error()
			}
			texts = append(texts, llm.Part{Text: "[" + p.Text + "]"})
		} else if p.Data == nil {
			texts = append(texts, p)
		}
		if p.Data != nil {
			media = append(media, p)
		}
	}
	return texts, media
}

func convert(name string, data []byte) (llm.Part, error) {
	data = withoutBadChunks(data)
	format, err := check(data)
	if err != nil {
		return llm.Part{}, err
	}
	decoding.Lock()
	defer decoding.Unlock()
	// Even one that is sent as it is, since a provider refuses a whole request for one damaged image.
	img, err := imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(true))
	if err != nil {
		return llm.Part{}, fmt.Errorf("it is damaged or cut short (%w); make it again", err)
	}
	was := img.Bounds().Size()
	// Exif data can turn a photo, and tells where it was taken.
	plain := format == "png" || format == "jpeg" && !bytes.Contains(data, []byte("Exif\x00"))
	if scale := float64(maxSide) / float64(max(was.X, was.Y)); scale < 1 {
		img, plain = imaging.Resize(img, max(int(float64(was.X)*scale+0.5), 1), max(int(float64(was.Y)*scale+0.5), 1), imaging.Linear), false
	}
	if !plain || len(data) > maxSent {
		if data, format, err = encode(img, format == "jpeg"); err != nil {
			return llm.Part{}, err
		}
	}
	size := img.Bounds().Size()
	about := fmt.Sprintf("%s: an image of %d×%d pixels", name, was.X, was.Y)
	if size != was {
		about += fmt.Sprintf(", shown at %d×%d", size.X, size.Y)
	}
	return llm.NewMedia(name, "image/"+format, data, about, size.X*size.Y/pixelsPerToken+1), nil
}

// withoutBadChunks drops a PNG's optional chunks, such as a colour profile, whose
// checksum is wrong. Viewers pass over them, and Go's decoder does not.
func withoutBadChunks(data []byte) []byte {
	const signature, frame = "\x89PNG\r\n\x1a\n", 12 // a chunk's length, type and checksum
	rest, ok := bytes.CutPrefix(data, []byte(signature))
	if !ok || len(data) > MaxBytes {
		return data
	}
	kept := append(make([]byte, 0, len(data)), signature...)
	for len(rest) >= frame && int(binary.BigEndian.Uint32(rest)) <= len(rest)-frame {
		end := frame + int(binary.BigEndian.Uint32(rest))
		if optional := rest[4] >= 'a'; !optional || crc32.ChecksumIEEE(rest[4:end-4]) == binary.BigEndian.Uint32(rest[end-4:]) {
			kept = append(kept, rest[:end]...)
		}
		rest = rest[end:]
	}
	return append(kept, rest...)
}

// check reads no more than the header.
func check(data []byte) (format string, err error) {
	switch {
	case len(data) > MaxBytes:
		return "", fmt.Errorf("it is over the limit of %s; scale it down first", text.Size(MaxBytes))
	case !IsImage(data):
		return "", errors.New("it is not a PNG, JPEG, GIF or WebP image; convert it first")
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return "", fmt.Errorf("it is damaged or cut short (%w); make it again", err)
	}
	limit := int64(maxPixels)
	// These take several times the memory: 16 bits a channel, and a progressive JPEG.
	if config.ColorModel == color.RGBA64Model || config.ColorModel == color.NRGBA64Model || format == "jpeg" && bytes.Contains(data, []byte{0xff, 0xc2, 0}) {
		limit /= 2
	}
	if pixels := int64(config.Width) * int64(config.Height); pixels == 0 || pixels > limit || max(config.Width, config.Height) > 1<<16 {
		return "", fmt.Errorf("it has %d×%d pixels, and the limit is %d million, and 65,536 a side; scale or crop it first", config.Width, config.Height, limit/1e6)
	}
	return format, nil
}

// encode keeps a drawing or a screenshot exact, if that fits.
func encode(img image.Image, photo bool) (data []byte, format string, err error) {
	var out bytes.Buffer
	if !photo {
		if err := imaging.Encode(&out, img, imaging.PNG); err != nil || out.Len() <= maxSent {
			return out.Bytes(), "png", err
		}
		img = imaging.Overlay(imaging.New(img.Bounds().Dx(), img.Bounds().Dy(), color.White), img, image.Point{}, 1)
	}
	for _, quality := range []int{85, 40} {
		out.Reset()
		if err = imaging.Encode(&out, img, imaging.JPEG, imaging.JPEGQuality(quality)); err != nil || out.Len() <= maxSent {
			break
		}
	}
	return out.Bytes(), "jpeg", err
}
