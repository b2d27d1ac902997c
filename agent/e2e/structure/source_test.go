package structure

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

const module = "crucible"

// A listedPackage is what "go list" says about a package.
type listedPackage struct {
	ImportPath, Name, Dir string
	Export                string // the file with its compiled types
	GoFiles, Deps         []string
}

// A listing has the module's packages and all that they import, by import path.
type listing map[string]listedPackage

var listOnce = sync.OnceValues(func() (listing, error) {
	harness.DependOnSources()
	var stderr bytes.Buffer
	cmd := exec.Command("go", "list", "-tags", "nethttpomithttp2", "-buildvcs=false", "-export", "-deps",
		"-json=ImportPath,Name,Dir,Export,GoFiles,Deps", "./...")
	cmd.Dir, cmd.Stderr = harness.Checkout(), &stderr
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0")
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, &stderr)
	}
	packages := listing{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var pkg listedPackage
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		packages[pkg.ImportPath] = pkg
	}
	return packages, nil
})

// list describes the released build for linux/amd64, so that the golden files are the same on every host.
func list(t *testing.T) listing {
	t.Helper()
	packages, err := listOnce()
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

// importer reads compiled types, which is much faster than checking each import's source.
func (l listing) importer() types.Importer {
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(l[path].Export)
	})
}

func isOurs(path string) bool { return path == module || strings.HasPrefix(path, module+"/") }

// shortPath is an import path without the module's name.
func shortPath(path string) string { return strings.TrimPrefix(path, module+"/") }

// readGolden returns the lines of a golden file, without its comments.
func readGolden(t *testing.T, file string) (lines []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		t.Fatalf("%s is empty", file)
	}
	return lines
}

func writeGolden(t *testing.T, file, comment string, lines []string) {
	t.Helper()
	text := "# " + comment + "\n" + strings.Join(lines, "\n") + "\n"
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// without returns the lines that are not among the others.
func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// check compiles one file of a made-up package, for the tests of these tests.
func check(t *testing.T, path, source string, imports types.Importer) checkedPackage {
	t.Helper()
	return typeCheck(t, path, map[string]string{"example.go": source}, imports)
}

// A checkedPackage is a package's syntax with the meaning of each name in it.
type checkedPackage struct {
	*types.Package
	files []*ast.File
	info  *types.Info
}

// typeCheck compiles a package from its sources, which are keyed by file name.
func typeCheck(t *testing.T, path string, sources map[string]string, imports types.Importer) checkedPackage {
	t.Helper()
	positions := token.NewFileSet()
	pkg := checkedPackage{files: parse(t, positions, sources), info: &types.Info{Uses: map[*ast.Ident]types.Object{}}}
	config := types.Config{Importer: imports, Sizes: types.SizesFor("gc", "amd64")}
	var err error
	if pkg.Package, err = config.Check(path, positions, pkg.files, pkg.info); err != nil {
		t.Fatal(err)
	}
	return pkg
}

func parse(t *testing.T, positions *token.FileSet, sources map[string]string) (files []*ast.File) {
	t.Helper()
	for name, source := range sources {
		file, err := parser.ParseFile(positions, name, source, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}
