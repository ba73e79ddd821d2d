package cli

import (
	"fmt"

	"belay/internal/media"
	"belay/internal/safefile"
)

// loadImages reads the files of --image, before anything is started.
func (f *flags) loadImages() error {
	for _, path := range f.imagePaths {
		file, err := safefile.OpenFollow(path)
		if err != nil {
			return fmt.Errorf("--image: %w", err)
		}
		data, err := file.ReadAll(media.MaxBytes)
		file.Close()
		if err != nil {
			return fmt.Errorf("--image: %w", err)
		}
		image, err := media.Image(path, data)
		if err != nil {
			return fmt.Errorf("--image: %w", err)
		}
		f.images = append(f.images, image)
	}
	return nil
}
