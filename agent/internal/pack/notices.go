package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// notices returns the licences of Go and of each module that the package in this folder links.
func notices() ([]byte, error) {
	const format = `{{if .Standard}}Go's standard library|{{.Root}}{{else if not .Module.Main}}{{.Module}}|{{.Module.Dir}}{{end}}`
	listed, err := output(exec.Command("go", "list", "-deps", "-f", format, "."))
	if err != nil {
		return nil, err
	}
	text := "Crucible is linked with the following, under these terms.\n"
	for _, part := range slices.Compact(slices.Sorted(strings.Lines(listed))) {
		name, folder, _ := strings.Cut(strings.TrimSpace(part), "|")
		licence, err := os.ReadFile(filepath.Join(folder, "LICENSE"))
		if err != nil {
			return nil, fmt.Errorf("cannot give the licence of %s: %w; some packaged builds of Go leave it out, so use one from go.dev", name, err)
		}
		text += "\n==== " + name + "\n\n" + string(licence)
	}
	return []byte(text), nil
}
