// Pack makes the files that are installed beside crucible. The Makefile runs it; it is not in the binary.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const usage = `usage:
  pack share BINARY FOLDER    writes what goes under the prefix's share folder
  pack notices                prints the licences of what is linked in
  pack deb SHARE BINARY DEB VERSION ARCHITECTURE MAINTAINER`

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "share":
		err = writeShare(args[1], args[2])
	case len(args) == 1 && args[0] == "notices":
		var text []byte
		if text, err = notices(); err == nil {
			_, err = os.Stdout.Write(text)
		}
	case len(args) == 7 && args[0] == "deb":
		err = writeDeb(args[1], args[2], args[3], control{version: args[4], architecture: args[5], maintainer: args[6]})
	default:
		err = errors.New(usage)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "pack:", err)
		os.Exit(1)
	}
}

const manPath = "man/man1/crucible.1"

// writeShare asks the binary itself for its help, so that the man page cannot differ from it.
func writeShare(binary, folder string) (err error) {
	crucible := func(args ...string) string {
		cmd := exec.Command(binary, args...)
		cmd.Env = []string{"CRUCIBLE_HOME=" + filepath.Join(folder, "none")} // no setting or locale picks the language
		text, failure := output(cmd)
		err = errors.Join(err, failure)
		return text
	}
	page := manPage(crucible)
	if err != nil {
		return err
	}
	path := filepath.Join(folder, manPath)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(page), 0o644))
}

func output(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
	}
	return string(text), nil
}
