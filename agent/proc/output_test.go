package proc

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

func TestOutputKeepsBothEndsHoweverItIsSplit(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	for _, total := range []int{0, 1, headSize, textSize, textSize + 1, 60_000, 300_000} {
		for _, largest := range []int{7, 9000, 70_000} {
			stream := make([]byte, total)
			for i := range stream {
				stream[i] = byte('a' + random.IntN(26))
			}
			o := &output{scratch: &Scratch{}}
			for rest := stream; len(rest) > 0; {
				n := min(len(rest), 1+random.IntN(largest))
				o.write(rest[:n])
				rest = rest[n:]
			}
			text := o.text()
			if total <= textSize {
				if text != string(stream) || o.spill != nil {
					t.Errorf("%d bytes in pieces of up to %d were changed", total, largest)
				}
				continue
			}
			saved, _ := os.ReadFile(o.spill.Name())
			if !strings.HasPrefix(text, string(stream[:headSize])+"\n[") || !strings.HasSuffix(text, "]\n"+string(stream[total-tailSize:])) ||
				!strings.Contains(text, o.spill.Name()) || string(saved) != string(stream) || cap(o.tail) > 4*textSize {
				t.Errorf("%d bytes in pieces of up to %d were not kept", total, largest)
			}
		}
	}
}

func TestScratchDropsTheOldestFile(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	scratch, chunk := &Scratch{}, make([]byte, 1<<20)
	var outputs []*output
	for range 5 {
		o := &output{scratch: scratch}
		for range 20 {
			o.write(chunk)
		}
		outputs = append(outputs, o)
	}
	files, _ := os.ReadDir(scratch.Dir())
	used := int64(0)
	for _, file := range files {
		info, _ := file.Info()
		used += info.Size()
	}
	if used > scratchSize || strings.Contains(outputs[0].text(), scratch.Dir()) || !strings.Contains(outputs[4].text(), "the first 16777216 bytes") {
		t.Errorf("%d bytes in %d files", used, len(files))
	}
}
