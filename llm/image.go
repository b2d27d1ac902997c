package llm

import (
	"errors"
	"fmt"
	"net/http"
)

// MaxImageBytes is the size limit of an image. It is 5 MiB in base64, the most that every provider takes.
const MaxImageBytes = 3840 << 10

// An Image is a picture for the model, in the bytes of its file. It is never decoded.
type Image struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data,omitempty"`
}

// ImageType returns the media type of a PNG, JPEG, GIF or WebP file, and "" for anything
// else. The file's first 16 bytes are enough.
func ImageType(start []byte) string {
	switch mediaType := http.DetectContentType(start); mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return mediaType
	}
	return ""
}

// NewImage checks the type and the size of an image file's content.
func NewImage(data []byte) (Image, error) {
	mediaType := ImageType(data)
	if mediaType == "" {
		return Image{}, errors.New("it is not a PNG, JPEG, GIF or WebP image: convert it to one of those")
	}
	if len(data) > MaxImageBytes {
		return Image{}, fmt.Errorf("the image is over the limit of %g MiB: scale it down or crop it", float64(MaxImageBytes)/(1<<20))
	}
	return Image{mediaType, data}, nil
}
