package text

import (
	"errors"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const checkout = "../../.."

// A source is the binary's parsed files, by the folder of their package.
type source struct {
	positions *token.FileSet
	packages  map[string][]*ast.File
}

func readSource(t *testing.T) source {
	s := source{token.NewFileSet(), map[string][]*ast.File{}}
	err := filepath.WalkDir(checkout, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{".git", "testdata", "e2e", "llmtest", "termtest"}, entry.Name()) && entry.IsDir():
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(s.positions, path, nil, parser.SkipObjectResolution)
		dir, _ := filepath.Rel(checkout, filepath.Dir(path))
		s.packages[dir] = append(s.packages[dir], file)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Import knows only this package, which is enough to tell which constants are phrases.
func (s source) Import(path string) (*types.Package, error) {
	if path != "crucible/agent/internal/text" {
		return nil, errors.ErrUnsupported
	}
	return s.check("agent/internal/text", nil), nil
}

func (s source) check(dir string, info *types.Info) *types.Package {
	config := types.Config{Importer: s, Error: func(error) {}}
	checked, _ := config.Check("crucible/"+dir, s.positions, s.packages[dir], info)
	return checked
}

// A literal is a constant string in the source.
type literal struct {
	text, where string
	isPhrase    bool
	inFunction  bool
	values      int // that are passed behind it to a function with a format; -1 if that does not apply
}

// literalsOf returns the strings of a front end's package.
func (s source) literalsOf(dir string) (all []literal) {
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	s.check(dir, info)
	for _, file := range s.packages[dir] {
		ast.PreorderStack(file, nil, func(node ast.Node, stack []ast.Node) bool {
			expr, _ := node.(ast.Expr)
			text, ok := constantText(expr)
			if !ok {
				return true
			}
			found := literal{text: text, where: s.positions.Position(node.Pos()).String(), values: -1}
			_, found.inFunction = stack[1].(*ast.FuncDecl)
			if known := info.Types[expr]; known.Value != nil && known.Value.Kind() == constant.String {
				found.isPhrase = strings.HasSuffix(known.Type.String(), "text.Phrase")
			}
			if call, ok := stack[len(stack)-1].(*ast.CallExpr); ok && found.isPhrase {
				if signature, ok := info.TypeOf(call.Fun).(*types.Signature); ok && strings.HasSuffix(signature.String(), "args ...any)") {
					found.values = len(call.Args) - signature.Params().Len() + 1
				}
			}
			all = append(all, found)
			return false
		})
	}
	return all
}

// constantText reads a string, or a sum of strings.
func constantText(expr ast.Expr) (string, bool) {
	switch expr := expr.(type) {
	case *ast.BasicLit:
		text, err := strconv.Unquote(expr.Value)
		return text, err == nil && expr.Kind == token.STRING
	case *ast.BinaryExpr:
		left, ok := constantText(expr.X)
		right, alsoOK := constantText(expr.Y)
		return left + right, ok && alsoOK && expr.Op == token.ADD
	}
	return "", false
}
