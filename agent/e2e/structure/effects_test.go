package structure

import (
	"flag"
	"go/ast"
	"maps"
	"slices"
	"strings"
	"testing"
)

const effectsFile = "testdata/effects.txt"

var update = flag.Bool("update", false, "rewrite "+effectsFile+" from the source")

// TestEffectsAreListed holds the list of the binary's functions that touch the outside world, so
// that a new one shows in review. A function is listed for what it names itself, its closures
// included. It is not listed for calling a listed function, or for using an io.Writer that it was given.
func TestEffectsAreListed(t *testing.T) {
	t.Parallel()
	listed := list(t)
	imports := listed.importer()
	var current []string
	for _, pkg := range listed.inBinary() {
		current = append(current, effectsIn(typeCheck(t, pkg.ImportPath, pkg.sources(t), imports))...)
	}
	slices.Sort(current)
	if *update {
		writeGolden(t, effectsFile, "Each function of the linux/amd64 binary that itself touches the outside world, and how.", current)
	}
	golden := readGolden(t, effectsFile)
	for _, line := range without(current, golden) {
		t.Errorf("not listed: %s", line)
	}
	for _, line := range without(golden, current) {
		t.Errorf("listed, but no longer so: %s", line)
	}
	if t.Failed() {
		t.Log("if that is intended, run: go test ./agent/e2e/structure -update")
	}
}

// effectsIn returns a line for each function, and each variable's initial value, that has an effect.
func effectsIn(pkg checkedPackage) (lines []string) {
	kinds := map[string][]string{}
	note := func(name string, code ast.Node) {
		for node := range ast.Preorder(code) {
			identifier, _ := node.(*ast.Ident)
			if object := pkg.info.Uses[identifier]; object != nil && object.Pkg() != pkg.Package {
				if kind := effectOf(object); kind != pure {
					kinds[name] = append(kinds[name], kind)
				}
			}
		}
	}
	for _, file := range pkg.files {
		for _, declaration := range file.Decls {
			switch declaration := declaration.(type) {
			case *ast.FuncDecl:
				note(functionName(declaration), declaration)
			case *ast.GenDecl:
				for _, spec := range declaration.Specs {
					if value, ok := spec.(*ast.ValueSpec); ok {
						note("var "+value.Names[0].Name, value)
					}
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		slices.Sort(kinds[name])
		lines = append(lines, shortPath(pkg.Path())+" "+name+": "+strings.Join(slices.Compact(kinds[name]), ", "))
	}
	return lines
}

func TestEffectCheckSeesThroughNames(t *testing.T) {
	t.Parallel()
	const source = `package p
import ("errors"; "fmt"; "io"; "io/fs"; "net"; "net/http"; disk "os"; . "os/exec"; "path/filepath"; "syscall")

type log struct{ *disk.File }
var remove = disk.Remove

func renamedImport()               { disk.ReadFile("a") }
func dotImport()                   { Command("a") }
func (l *log) embedded()           { l.Write(nil) }
func method(c *http.Client)        { c.Do(nil) }
func throughInterface(c net.Conn)  { c.Close() }
func closure() func()              { return func() { filepath.EvalSymlinks("a") } }
func several()                     { fmt.Println(disk.Getenv("A"), disk.Args) }
func stream() io.Writer            { return disk.Stderr }
func builtin()                     { println() }
func unheardOf()                   { syscall.Acct("a") }

func harmless(f *disk.File, h http.Header, info fs.FileInfo, w io.Writer, err error) bool {
	fmt.Fprint(w, filepath.Join("a", h.Get("b")), info.Size(), disk.O_RDONLY, syscall.SIGINT.String(), http.StatusText(200))
	return errors.Is(err, disk.ErrNotExist) || disk.IsExist(err) || err.Error() == net.JoinHostPort("a", "1")
}`
	want := []string{
		"p (*log).embedded: files",
		"p builtin: standard streams",
		"p closure: files",
		"p dotImport: processes",
		"p method: network",
		"p renamedImport: files",
		"p several: environment, standard streams",
		"p stream: standard streams",
		"p throughInterface: network",
		"p unheardOf: system calls",
		"p var remove: files",
	}
	if got := effectsIn(check(t, "p", source, list(t).importer())); !slices.Equal(got, want) {
		t.Errorf("the check finds:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
