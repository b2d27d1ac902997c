package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// control holds what differs from one package to the next.
type control struct{ version, architecture, maintainer string }

const controlFile = `Package: crucible
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Recommends: ca-certificates
Suggests: git
Section: devel
Priority: optional
Description: coding agent for the terminal
 Crucible talks to an OpenAI-compatible endpoint, reads and edits files and
 runs commands, all behind one permission gate.
`

const binaryPath = "usr/bin/crucible"

// writeDeb packs a binary and the share folder. No time, owner or mode of this machine goes in.
func writeDeb(share, binary, deb string, c control) error {
	if !regexp.MustCompile(`^[0-9][A-Za-z0-9.+~-]*$`).MatchString(c.version) {
		return fmt.Errorf("a .deb cannot have the version %q; give a VERSION such as 1.6.0", c.version)
	}
	files, err := debianLayout(os.DirFS(share))
	if err != nil {
		return err
	}
	if files[binaryPath], err = os.ReadFile(binary); err != nil {
		return err
	}
	if files["usr/share/doc/crucible/copyright"], err = notices(); err != nil {
		return err
	}
	sums, size := "", 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sums += fmt.Sprintf("%x  %s\n", md5.Sum(files[name]), name)
		size += (len(files[name]) + 1023) / 1024
	}
	version := strings.ReplaceAll(c.version, "-", "~") // so that 1.6.0-rc1 sorts before 1.6.0
	description := fmt.Appendf(nil, controlFile, version, c.architecture, c.maintainer, size)
	archive := []byte("!<arch>\n")
	archive = appendMember(archive, "debian-binary", []byte("2.0\n"))
	archive = appendMember(archive, "control.tar.gz", tarball(map[string][]byte{"control": description, "md5sums": []byte(sums)}))
	archive = appendMember(archive, "data.tar.gz", tarball(files))
	return os.WriteFile(deb, archive, 0o644)
}

// debianLayout reads the share folder, and gives each file the place and the form that Debian wants.
func debianLayout(share fs.FS) (map[string][]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(share, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(share, name)
		if name == manPath {
			name, data = name+".gz", compressed(data)
		}
		files["usr/share/"+name] = data
		return err
	})
	return files, err
}

// appendMember adds a file to an ar archive, in which each starts at an even offset.
func appendMember(archive []byte, name string, data []byte) []byte {
	archive = fmt.Appendf(archive, "%-16s%-12d%-6d%-6d%-8o%-10d`\n%s", name, 0, 0, 0, 0o100644, len(data), data)
	return append(archive, "\n"[:len(data)%2]...)
}

// tarball packs files with every folder above them, as dpkg requires. Writing to memory cannot fail.
func tarball(files map[string][]byte) []byte {
	entries := map[string][]byte{"./": nil}
	for name, data := range files {
		entries["./"+name] = data
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			entries["./"+folder+"/"] = nil
		}
	}
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		header := tar.Header{Name: name, Size: int64(len(entries[name])), Mode: 0o644, Uname: "root", Gname: "root", ModTime: time.Unix(0, 0)}
		if strings.HasSuffix(name, "/") || name == "./"+binaryPath {
			header.Mode = 0o755
		}
		writer.WriteHeader(&header)
		writer.Write(entries[name])
	}
	writer.Close()
	return compressed(packed.Bytes())
}

func compressed(data []byte) []byte {
	var out bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	writer.Write(data)
	writer.Close()
	return out.Bytes()
}
