package tools

import (
	"fmt"
	"io"

	"crucible/agent/internal/call"
)

// Images says which files read_file gives to the model as images.
type Images struct {
	Type  func(start []byte) (mediaType string) // "" if it is no image
	Limit int64                                 // bytes
}

// GiveImages makes read_file give images, which it otherwise refuses as binary files.
func (f *Files) GiveImages(images Images) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.images = images
}

// readImage returns a result without Images if the file that starts with head is no image.
func (f *Files) readImage(head []byte, file io.Reader, size int64) (call.Result, error) {
	f.mu.Lock()
	images := f.images
	f.mu.Unlock()
	if images.Type == nil || images.Type(head) == "" {
		return call.Result{}, nil
	}
	kind := images.Type(head)
	if size > images.Limit {
		return call.Result{}, advise(fmt.Errorf("it is an image of %d bytes, above the limit of %g MiB", size, float64(images.Limit)/(1<<20)), "; scale it down or crop it")
	}
	data, err := io.ReadAll(io.LimitReader(file, images.Limit))
	return call.Result{Text: fmt.Sprintf("[an image, %s, %s]", kind, countOf(len(data), "byte")), Images: [][]byte{data}}, err
}
