//go:build interop

package yaml

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var seed = flag.Uint64("seed", 1, "seed of the generated documents")

// A writer makes documents in every style of the subset.
type writer struct{ *rand.Rand }

func (w writer) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w writer) words() string {
	text := w.pick("Review", "é", "12", "true", "-v", "a:b")
	for range w.IntN(3) {
		text += w.pick(" ", "  ", "\t") + w.pick("the diff", "x#y", "it", "- z", "?", "日本", "&", "*", "...", "---", "|", "%")
	}
	return text
}

func (w writer) lines(margin string) string {
	text := w.words()
	for range w.IntN(3) {
		text += w.pick("\n", "\n", " \n", "\n\n", "\n"+margin+"\n") + margin + w.pick("", "", " ", "\t") + w.words()
	}
	return text
}

func (w writer) flow(margin string, depth int) string {
	if depth == 0 || w.IntN(2) == 0 {
		return w.pick(w.words(), w.lines(margin), "'it''s, "+w.lines(margin)+"'", `"\t\u00e3\" `+w.lines(margin)+w.pick("", "\\\n"+margin+"x")+`"`, "~", `""`)
	}
	var items []string
	isMap := w.IntN(2) == 0
	for i := range w.IntN(4) {
		item := w.flow(margin, depth-1)
		if isMap {
			item = fmt.Sprintf(w.pick("k%d: ", `"k%d":`), i) + item
		}
		items = append(items, item)
	}
	text := strings.Join(items, w.pick(",", ", ", ",\n"+margin, " , # c\n"+margin))
	if isMap {
		return "{" + text + "}"
	}
	return "[ " + text + " ]"
}

func (w writer) collection(margin string, depth int) string {
	var items []string
	isMap := w.IntN(3) > 0
	for i := range 1 + w.IntN(3) {
		label, inner := "-", margin+w.pick(" ", "  ", "    ")
		if isMap {
			label = fmt.Sprintf(w.pick("k%d:", "a key %d :", "'k%d':"), i)
		}
		value := " " + w.flow(inner, 2) + w.pick("", "", " # c")
		switch choice := w.IntN(8); {
		case choice == 0:
			value = ""
		case choice == 1:
			value = "\n" + inner + w.flow(inner, 1)
		case choice < 4:
			value = " " + w.pick("|", ">") + w.pick("", "-", "+") + w.pick("", "", fmt.Sprint(len(inner)-len(margin))) +
				w.pick("\n", " # c\n", "\n\n") + inner + w.lines(inner)
		case choice < 6 && depth > 0:
			value = "\n" + inner + w.collection(inner, depth-1)
		case choice == 6 && depth > 0 && isMap:
			value = "\n" + margin + "- " + w.collection(margin+"  ", depth-1)
		}
		items = append(items, label+value)
	}
	return strings.Join(items, w.pick("\n", "\n", "\n\n", "\n# c\n")+margin)
}

// damage makes the slips of hand editing, and adds what lies outside the subset.
func (w writer) damage(text string) string {
	runes := []rune(text)
	for range 1 + w.IntN(3) {
		at := w.IntN(len(runes) + 1)
		added := w.pick("", "", " ", " ", "\n", "\n ", "\t", ":", ": ", "- ", "#", " #", "'", `"`, `\`, ",", "[", "]", "{", "}",
			"|", ">", "+", "2", "? ", "&a ", "*a", "!!str ", "\n---\n", "\n...\n", "%", "\u00a0", "\u2028", "<<: ")
		runes = slices.Replace(runes, at, min(at+w.IntN(2), len(runes)), []rune(added)...)
	}
	return string(runes)
}

func askFullParser(t *testing.T, documents []string) []string {
	var input bytes.Buffer
	for _, text := range documents {
		json.NewEncoder(&input).Encode(text)
	}
	peers := os.Getenv("CRUCIBLE_PEERS")
	node := exec.Command(peers+"/node/bin/node", "testdata/reference.cjs")
	node.Env, node.Stdin, node.Stderr = []string{"NODE_PATH=" + peers + "/yaml/node_modules"}, &input, os.Stderr
	output, err := node.Output()
	answers := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(answers) != len(documents) {
		t.Fatalf("%d answers for %d documents (run make peers): %v", len(answers), len(documents), err)
	}
	return answers
}

func TestInteropFullParserAgrees(t *testing.T) {
	w := writer{rand.New(rand.NewPCG(*seed, 0))}
	documents := slices.Sorted(maps.Keys(accepted()))
	for range 5000 {
		text := w.pick("", "", "---\n", "# c\n") + w.collection("", 2) + "\n"
		documents = append(documents, strings.ReplaceAll(text, "\n", w.pick("\n", "\n", "\r\n")))
	}
	inSubset := len(documents)
	for range 25000 {
		documents = append(documents, w.damage(w.collection("", w.IntN(2)))+"\n")
	}
	same, refusals, faults := 0, 0, 0
	for i, want := range askFullParser(t, documents) {
		text := documents[i]
		got, err := Parse(text)
		switch {
		case want == "false" && i >= inSubset:
		case err == nil && sameShape(got, want):
			same++
		case err != nil && i >= inSubset && hasLineOf(err, text):
			refusals++
		default:
			t.Errorf("%q\n got %q, %v\nwant %s", text, shape(got), err, want)
			if faults++; faults == 10 {
				t.FailNow()
			}
		}
	}
	t.Logf("of %d documents, the full parser accepts %d: %d are read the same, %d refused with a line", len(documents), same+refusals+faults, same, refusals)
}
