package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

// layers lists the packages of the binary. One may import only those of earlier rows.
var layers = []string{
	"agent/tool/charset agent/internal/disk agent/internal/shorten agent/internal/text",
	"llm/sse mcp/jsonrpc perm/shell perm/sandbox agent/term agent/diff store/jsonc agent/skill/yaml",
	"perm llm agent/proc agent/internal/search agent/internal/tools/edit agent/tool/webtext",
	"store/internal/chunks",
	"store/internal/tree",
	"store llm/route mcp agent/skill agent/internal/call",
	"agent/internal/confine agent/internal/gitwatch agent/internal/event agent/internal/tools agent/internal/rescue agent/update",
	"agent/internal/config agent/internal/hooks",
	"agent/internal/policy agent/internal/models",
	"agent/internal/children agent/internal/prompt agent/internal/history",
	"agent/internal/guard agent/internal/session",
	"agent/internal/loop",
	"agent agent/tool agent/tool/edit agent/tool/search",
	"agent/repl agent/headless agent/acp",
	"agent/cli",
	".",
}

// mayImport names the only packages that may use each way out of the process.
var mayImport = map[string]string{
	"os/exec":               "agent/proc perm/sandbox agent/internal/children",
	"net/http":              "llm mcp agent/update agent/internal/guard agent/internal/models agent/internal/children agent/tool",
	"net":                   "llm perm",
	"crypto/tls":            "llm",
	"unsafe":                "perm/sandbox agent/proc",
	"plugin":                "",
	"golang.org/x/net/html": "agent/tool/webtext",
}

// mayCall does the same for the ways that need none of those imports, or only a harmless part of one.
var mayCall = map[string]string{
	"os.StartProcess": "", "syscall.StartProcess": "", "syscall.ForkExec": "", "unix.Exec": "", "syscall.Exec": "perm/sandbox",
	"net.Dial": "", "net.DialTimeout": "", "net.Dialer": "llm", "net.Listen": "", "syscall.Socket": "", "unix.Socket": "perm/sandbox",
	"proc.Command": "store mcp agent/skill", "proc.Interactive": "agent/repl",
	"proc.Shell": "agent agent/internal/children agent/internal/hooks agent/repl agent/tool",
	// Any other child's environment comes from proc.Environ, which has no key in it.
	"os.Environ": "agent/proc agent/internal/config agent/cli perm/sandbox",
}

func TestLayers(t *testing.T) {
	t.Parallel()
	layerOf := func(pkg string) int {
		return slices.IndexFunc(layers, func(row string) bool { return slices.Contains(strings.Fields(row), pkg) })
	}
	root := harness.Checkout()
	seen := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && slices.Contains([]string{".git", "testdata", "e2e", "pack", "llmtest", "termtest"}, entry.Name()) {
			return filepath.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		seen++
		pkg, _ := filepath.Rel(root, filepath.Dir(path))
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				name := types.ExprString(selector)
				if users, guarded := mayCall[name]; guarded && !slices.Contains(strings.Fields(users), pkg) {
					t.Errorf("%s uses %s, which is only for: %s", path, name, users)
				}
			}
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if ours, ok := strings.CutPrefix(imported, "crucible/"); ok && (layerOf(ours) < 0 || layerOf(ours) >= layerOf(pkg)) {
				t.Errorf("%s imports %s, which is not in an earlier layer", path, ours)
			}
			if users, guarded := mayImport[imported]; guarded && !slices.Contains(strings.Fields(users), pkg) {
				t.Errorf("%s imports %s, which is only for: %s", path, imported, users)
			}
			if strings.HasPrefix(imported, "golang.org/x/net/") && !strings.HasPrefix(imported, "golang.org/x/net/html") {
				t.Errorf("%s imports %s; of that module only html is used", path, imported)
			}
		}
		return nil
	})
	if err != nil || seen == 0 {
		t.Fatalf("checked %d files: %v", seen, err)
	}
}
