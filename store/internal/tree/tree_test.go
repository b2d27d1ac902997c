package tree

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"

	"crucible/store/internal/chunks"
)

func TestLimits(t *testing.T) {
	root, store := t.TempDir(), &chunks.Store{Dir: t.TempDir()}
	var last *Node
	for _, step := range []struct {
		script string
		want   []string
	}{
		{`mkdir many src; touch many/1 many/2 many/3 many/4 many/5 many/6 src/a src/b; echo 12345678901 >big`, []string{"/big", "/many"}},
		{`touch 1 2 3 4`, []string{"/4", "/big", "/many"}}, // what was covered stays so
		{`rm -r src many big`, nil},
	} {
		cmd := exec.Command("sh", "-ec", step.script)
		cmd.Dir, cmd.Stderr = root, os.Stderr
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
		if err := store.Use(context.Background(), func() (err error) {
			last, err = (&Scanner{Store: store, MaxFiles: 5, MaxBytes: 10}).Scan(context.Background(), []string{root}, last)
			return err
		}); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, path := range last.LeftOut(OverLimit) {
			got = append(got, path[len(root):])
		}
		if !slices.Equal(got, step.want) {
			t.Errorf("after %s, left out: %q", step.script, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(make([]byte, 44))
	f.Add(slices.Concat(make([]byte, 9), []byte{1, 1, 0}, make([]byte, 32), []byte("a"), make([]byte, 44)))
	f.Fuzz(func(t *testing.T, data []byte) {
		top, nodes := new(Node), 0
		if rest, ok := top.decode(data); ok {
			if top.Each(func(string, *Node) { nodes++ }); nodes*44 > len(data)-len(rest) {
				t.Errorf("%d nodes from %d bytes", nodes, len(data)-len(rest))
			}
		}
	})
}
