package tool

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"crucible/perm/shell"
)

func TestWriteFile(t *testing.T) {
	w := newWorkspace(t, "dos", "p\xE3o\r\n")
	w.gives("write_file", `{"path":"d/e/f","content":"one two"}`, "Created d/e/f (7 bytes).")
	w.gives("write_file", `{"path":"d/e/f","content":"1\n"}`, "Wrote 2 bytes to d/e/f.")
	w.call("write_file", `{"path":"d/e/f","content":"2\n","append":true}`)
	w.holds("d/e/f", "1\n2\n")
	w.call("write_file", `{"path":"dos","content":"é\n","append":true}`)
	w.holds("dos", "p\xE3o\r\n\xE9\r\n")
	w.says("write_file", `{"path":"dos","content":"é\n"}`, "Wrote 3 bytes")
	w.holds("dos", "é\n")
	w.says("write_file", `{"path":"full","content":"`+strings.Repeat("x", 49152)+`"}`, "Created")
}

func TestBadWritesChangeNothing(t *testing.T) {
	w := newWorkspace(t, "a", "x\nx\n", "bin", "x\x00")
	large := strings.Repeat("x", 49153)
	for _, c := range [][3]string{
		{"write_file", `{"path":"a"}`, `"content" is required`},
		{"write_file", `{"path":"a","content":null}`, `"content" is required`},
		{"write_file", `{"content":""}`, `"path" is required`},
		{"write_file", `{"path":"a","content":"` + large + `"}`, "append"},
		{"write_file", `{"path":"a/b","content":""}`, "not a directory"},
		{"write_file", `{"path":"new/","content":""}`, "names a folder"},
		{"write_file", `{"path":".","content":""}`, "directory"},
		{"edit_file", `{"path":"a","old_string":"x\nx"}`, `"new_string" is required`},
		{"edit_file", `{"path":"a","old_string":"x\nx","new_string":"` + large + `"}`, "48 KB"},
		{"edit_file", `{"path":"a","old_string":"","new_string":"y"}`, "empty"},
		{"edit_file", `{"path":"a","old_string":"x","new_string":"x"}`, "the same"},
		{"edit_file", `{"path":"a","old_string":"x","new_string":"y"}`, "2 times, at lines 1, 2"},
		{"edit_file", `{"path":"bin","old_string":"x","new_string":"y"}`, "binary"},
		{"edit_file", `{"path":"none","old_string":"x","new_string":"y"}`, "no such file"},
	} {
		w.says(c[0], c[1], "error: ", c[2])
	}
	w.holds("a", "x\nx\n")
	w.gives("ls", `{}`, "a\t4\nbin\t2")
}

func TestPreviewHasNoEffect(t *testing.T) {
	w := newWorkspace(t, "a", "p\xE3o 1")
	for _, c := range []struct {
		tool, args string
		want       Change
	}{
		{"edit_file", `{"path":"a","old_string":"1","new_string":"2"}`, Change{Path: w.path("a"), Old: "pão 1", New: "pão 2"}},
		{"write_file", `{"path":"a","content":"x","append":true}`, Change{Path: w.path("a"), New: "x", Appends: true}},
		{"write_file", `{"path":"d/b","content":"x","append":true}`, Change{Path: w.path("d/b"), New: "x", Creates: true}},
	} {
		action, _ := w.prepare(c.tool, c.args)
		if got, err := action.Preview(); got != c.want || err != nil {
			t.Errorf("%s: got %+v, %v", c.args, got, err)
		}
	}
	w.holds("a", "p\xE3o 1")
	w.gives("ls", `{}`, "a\t5")
}

// The inode is what keeps a bind mount, too.
func TestEditKeepsInodeModeOwnerAndLinks(t *testing.T) {
	w := newWorkspace(t, "AGENTS.md", "old text\n")
	w.must(os.Symlink("AGENTS.md", w.path("CLAUDE.md")))
	w.must(os.Link(w.path("AGENTS.md"), w.path("twin")))
	os.Chown(w.path("twin"), -1, 12345) // only root may
	w.must(os.Chmod(w.path("twin"), 0o755|os.ModeSetgid))
	var before, after syscall.Stat_t
	w.must(syscall.Lstat(w.path("AGENTS.md"), &before))
	w.gives("edit_file", `{"path":"CLAUDE.md","old_string":"old text","new_string":"new"}`, "Edited AGENTS.md: 1 replacement, at line 1.")
	w.must(syscall.Lstat(w.path("AGENTS.md"), &after))
	if before.Ino != after.Ino || before.Mode != after.Mode || before.Uid != after.Uid || before.Gid != after.Gid {
		t.Errorf("%+v became %+v", before, after)
	}
	w.holds("twin", "new\n")
	w.says("ls", `{}`, "CLAUDE.md -> AGENTS.md")
}

func TestOverwriteNeedsTheLatestContent(t *testing.T) {
	w := newWorkspace(t, "a", "one\ntwo\n")
	const read, overwrite = `{"path":"a"}`, `{"path":"a","content":"mine\n"}`
	ownChanges := func(old string) {
		w.says("edit_file", `{"path":"a","old_string":"`+old+`","new_string":"edited"}`, "Edited")
		w.says("write_file", `{"path":"a","content":"more","append":true}`, "Appended")
	}
	w.call("read_file", read)
	w.must(os.Chtimes(w.path("a"), time.Time{}, time.Unix(1, 0)))
	ownChanges("one")
	w.says("write_file", overwrite, "Wrote")

	w.put("a", "mind\n")
	w.says("write_file", overwrite, "error: ", "changed since you read it")
	ownChanges("mind")
	w.says("write_file", overwrite, "error: ", "changed since you read it")
	w.holds("a", "edited\nmore")
	w.call("read_file", read)
	w.says("write_file", overwrite, "Wrote")
}

func TestLinkSwappedInAfterTheVerdict(t *testing.T) {
	for swapped, to := range map[string]string{"src": "hooks", "src/a": "../hooks/a"} {
		for tool, args := range map[string]string{"write_file": `{"path":"src/a","content":"new"}`, "read_file": `{"path":"src/a"}`} {
			w := newWorkspace(t, "src/a", "judged", "hooks/a", "other")
			action, _ := w.prepare(tool, args)
			w.must(os.Rename(w.path(swapped), w.path("moved")))
			w.must(os.Symlink(to, w.path(swapped)))
			if result, err := action.Run(t.Context()); err == nil {
				t.Errorf("%s followed %s: %s", tool, swapped, result.Text)
			}
			w.holds("hooks/a", "other")
		}
	}
}

// A limit on file size fails a write half way, as a full disk does. It holds for the whole process,
// so this test is not parallel, and the limit is far above the size of the test's own log.
func TestFailedWriteLeavesTheOldBytes(t *testing.T) {
	const limit = 4 << 20
	under, over := "a"+strings.Repeat("-", limit-10), "ab"+strings.Repeat("-", limit+10)
	w := newWorkspace(t, "under", under, "over", over)
	var usual syscall.Rlimit
	w.must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	w.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
	defer syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)

	w.says("edit_file", `{"path":"under","old_string":"a","new_string":"a much longer start"}`, "error: ", "too large")
	w.says("write_file", `{"path":"under","content":"a much longer end","append":true}`, "error: ", "too large")
	w.holds("under", under)
	w.says("edit_file", `{"path":"over","old_string":"ab","new_string":"c"}`, "error: ", "too large")
	w.holds("over", over)
	w.gives("ls", `{}`, "over\t4194316\nunder\t4194295")
}

func TestWriteWithoutRightsKeepsTheContent(t *testing.T) {
	w := newWorkspace(t, "etc/it's.conf", "a=1\n", "pass/open/a", "", "etc/a.env", "hush\n")
	w.must(os.Chmod(w.path("etc/a.env"), 0o444))
	w.must(os.Chmod(w.path("etc/it's.conf"), 0o444))
	w.must(os.Chmod(w.path("pass/open/a"), 0o666))
	for folder, mode := range map[string]os.FileMode{"etc": 0o555, "pass": 0o111, "..": 0o777, "../..": 0o755} {
		w.must(os.Chmod(w.path(folder), mode))
		defer os.Chmod(w.path(folder), 0o755)
	}
	if os.Geteuid() == 0 { // root is refused nothing
		w.must(syscall.Seteuid(65534))
		defer syscall.Seteuid(0)
		if _, err := os.Stat(w.dir); err != nil {
			t.Skip("the temp folder is closed to other users")
		}
	}
	install := "sudo cp " + shell.Quote(w.path("../kept")) + " "
	w.says("edit_file", `{"path":"etc/it's.conf","old_string":"1","new_string":"2"}`, "error: ", "permission denied", install+"'"+w.dir+`/etc/it'\''s.conf'`)
	w.holds("../kept", "a=2\n")
	w.says("write_file", `{"path":"etc/it's.conf","content":"b=1\n","append":true}`, install)
	w.holds("../kept", "a=1\nb=1\n")
	w.says("write_file", `{"path":"etc/a.env","content":"b=1\n","append":true}`, "sudo tee -a")
	w.holds("../kept", "b=1\n")
	w.says("write_file", `{"path":"etc/d/new","content":"c"}`, "sudo mkdir -p", install, "chmod 644")
	w.holds("../kept", "c")
	w.says("write_file", `{"path":"pass/open/a","content":"x"}`, "Wrote")
}
