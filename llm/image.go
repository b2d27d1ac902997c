package llm

import (
	"encoding/base64"
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// MaxImageBytes is the size limit of an image. It is 5 MiB in base64, the most that every provider takes.
const MaxImageBytes = 3840 << 10

// maxImages limits the images of one request. The latest are sent.
const maxImages = 20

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

func (image Image) url() string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func (x *exchange) hash(image Image) string {
	return fmt.Sprintf("[%x]", maphash.Bytes(x.client.seed, image.Data))
}

// withholdImages puts a line of text in the place of each image that is not to be sent.
func (x *exchange) withholdImages(messages []wireMessage) {
	textOnly := x.quirks.noImages || x.Traits.NoImages || x.Local.NoImages
	count := 0
	for i := len(messages) - 1; i >= 0; i-- {
		m := &messages[i]
		m.images = slices.DeleteFunc(slices.Clone(m.images), func(image Image) bool {
			var reason string
			switch {
			case textOnly:
				reason = "this model does not take images"
			case len(image.Data) == 0:
				reason = "it is no longer kept"
			case x.quirks.refusedImages != "" && strings.Contains(x.quirks.refusedImages, x.hash(image)):
				reason = "the model refused it"
			case count == maxImages:
				reason = "the request has too many"
			default:
				count++
				return false
			}
			m.text = strings.TrimLeft(m.text+"\n[An image is left out here: "+reason+".]", "\n")
			return true
		})
	}
}

func blamesImages(e *Error) bool {
	return regexp.MustCompile(`image|\bvision|multi-?modal`).MatchString(e.said)
}

// dropImages meets a refusal of a request with images. Unless the model takes none at all, the
// newest are left out first, since the others have been accepted before.
func (x *exchange) dropImages(e *Error) bool {
	var newest []Image
	replied := false
	for _, m := range slices.Backward(x.messages()) {
		if replied = replied || m.Role == Assistant && newest != nil; !replied {
			newest = append(newest, m.images...)
		}
	}
	if newest == nil {
		return false
	}
	if containsAny(e.said, "not support", "only supported", "no endpoints", "modal", "unknown variant") && !containsAny(e.said, "format", "size", "dimension") {
		x.quirks.noImages = true
		x.notice(x.Model + " does not take images: it gets a line of text in their place")
		return true
	}
	for _, image := range newest {
		x.quirks.refusedImages += x.hash(image)
	}
	x.notice(e.text + "; retrying with a line of text in the place of the latest images")
	return true
}
