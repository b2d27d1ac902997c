package structure

import (
	"go/token"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// withoutIO lists the packages from elsewhere that a tool may import. Of fmt, the list of effects
// holds that they only format.
const withoutIO = `bufio bytes cmp context crypto/sha256 encoding/binary encoding/json errors fmt hash hash/maphash io io/fs iter maps math
	mime net/url path reflect regexp regexp/syntax runtime slices strconv strings sync time unicode unicode/utf16 unicode/utf8 golang.org/x/net/html`

// TestToolsCanDoNoIO follows the imports of the tools through all of our own packages.
func TestToolsCanDoNoIO(t *testing.T) {
	t.Parallel()
	listed, effects := list(t), "\n"+strings.Join(readGolden(t, effectsFile), "\n")
	reached := []string{module + "/agent/internal/tools"}
	for i := 0; i < len(reached); i++ {
		pkg := reached[i]
		if strings.Contains(effects, "\n"+shortPath(pkg)+" ") {
			t.Errorf("the tools import %s, which has a function with an effect", pkg)
		}
		for _, file := range parse(t, token.NewFileSet(), listed[pkg].sources(t)) {
			for _, spec := range file.Imports {
				switch imported, _ := strconv.Unquote(spec.Path.Value); {
				case slices.Contains(reached, imported):
				case isOurs(imported):
					reached = append(reached, imported)
				case !slices.Contains(strings.Fields(withoutIO), imported):
					t.Errorf("%s imports %s, which a tool could do I/O with", pkg, imported)
				}
			}
		}
	}
	if !slices.Contains(reached, module+"/agent/internal/call") || !strings.Contains(effects, "\nagent/internal/guard ") {
		t.Errorf("the test sees too little: it reached only %q", reached)
	}
}
