package structure

import (
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

// inBinary returns the module's packages that the main package needs, and that package itself.
func (l listing) inBinary() (packages []listedPackage) {
	for _, path := range append([]string{module}, l[module].Deps...) {
		if isOurs(path) {
			packages = append(packages, l[path])
		}
	}
	return packages
}

// sources returns the text of a package's files, by name.
func (pkg listedPackage) sources(t *testing.T) map[string]string {
	t.Helper()
	sources := map[string]string{}
	for _, name := range pkg.GoFiles {
		path := filepath.Join(pkg.Dir, name)
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		sources[path] = string(text)
	}
	return sources
}

// functionName returns "F", "T.Method" or "(*T).Method", as a stack trace does.
func functionName(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return function.Name.Name
	}
	receiver, _, generic := strings.Cut(types.ExprString(function.Recv.List[0].Type), "[")
	if generic {
		receiver += "[...]"
	}
	if strings.HasPrefix(receiver, "*") {
		receiver = "(" + receiver + ")"
	}
	return receiver + "." + function.Name.Name
}

var deprecation = regexp.MustCompile(`(?m)^Deprecated: `)

// deprecatedIn returns what of a package is both deprecated and in the binary. Even a stripped
// binary has the name of each function, inlined ones included, for its stack traces.
func deprecatedIn(binary []byte, path string, files []*ast.File) (linked []string) {
	for _, file := range files {
		if deprecation.MatchString(file.Doc.Text()) {
			linked = append(linked, "package "+path)
		}
		if file.Name.Name == "main" {
			path = "main"
		}
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok || !deprecation.MatchString(function.Doc.Text()) {
				continue
			}
			name := path + "." + functionName(function)
			// In a generic function's name, the type arguments stand in the brackets.
			pattern := strings.Replace(regexp.QuoteMeta(name), `\[\.\.\.\]`, `\[[^\x00]*\]`, 1) + `[\x00\[]`
			if regexp.MustCompile(pattern).Match(binary) {
				linked = append(linked, name)
			}
		}
	}
	return linked
}

func readBinary(t *testing.T) []byte {
	t.Helper()
	binary, err := os.ReadFile(harness.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// TestBinaryLinksNothingDeprecated holds that what is kept for old callers needs no audit.
func TestBinaryLinksNothingDeprecated(t *testing.T) {
	t.Parallel()
	binary := readBinary(t)
	for _, pkg := range list(t).inBinary() {
		for _, name := range deprecatedIn(binary, pkg.ImportPath, parse(t, token.NewFileSet(), pkg.sources(t))) {
			t.Errorf("%s is deprecated, but the binary links it", name)
		}
	}
}

// The binary always has these parts of the standard library, so the test pretends they are deprecated.
func TestDeprecationCheckFindsWhatIsLinked(t *testing.T) {
	t.Parallel()
	const source = `// Package os is old.
//
// Deprecated: use another.
package os

// Deprecated: use another.
func Getenv()

// Deprecated: use another.
func (f *File) Write()

// Deprecated: this is only the start of a linked name.
func Gete()

func Exit()
`
	got := deprecatedIn(readBinary(t), "os", parse(t, token.NewFileSet(), map[string]string{"os.go": source}))
	if want := []string{"package os", "os.Getenv", "os.(*File).Write"}; !slices.Equal(got, want) {
		t.Errorf("the check finds %q, want %q", got, want)
	}
}
