package store

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"crucible/llm"
)

const sampleID = "20261229-120000-sample22"

// sampleLines returns the lines of a session that was written in format 2, each with its break.
func sampleLines() []string {
	return slices.Collect(strings.Lines(string(must(os.ReadFile("testdata/v2/" + sampleID + ".jsonl")))))
}

func verifyLines(t *testing.T, p Project, expected string, lines ...string) (Chain, error) {
	check(t, os.WriteFile(p.path(sampleID+".jsonl"), []byte(strings.Join(lines, "")), 0o600))
	return p.Verify(sampleID, expected)
}

func TestFormat2(t *testing.T) {
	p, lines := newProject(t), sampleLines()
	head := strings.TrimSpace(string(must(os.ReadFile("testdata/v2/head"))))
	if chain, err := verifyLines(t, p, head, lines...); err != nil || chain.Expected != len(lines) || chain.Unchained != 0 {
		t.Fatalf("%+v, %v", chain, err)
	}
	s, past, err := p.OpenSession(sampleID)
	check(t, err)
	defer s.Close()
	if s.Head() != head || past.Damaged != 0 || !strings.Contains(contents(past.Messages), "hello") {
		t.Errorf("the head is %s after %+v", s.Head(), past)
	}
	check(t, s.BeginTurn("later"))
	if chain, err := p.Verify(sampleID, head); err != nil || chain.Lines != chain.Expected+1 || chain.Head != s.Head() {
		t.Errorf("after another turn: %+v, %v", chain, err)
	}
}

func TestVerifyNamesTheFirstFault(t *testing.T) {
	p, lines := newProject(t), sampleLines()
	with := func(from, to int, others ...string) []string {
		return slices.Replace(slices.Clone(lines), from, to, others...)
	}
	for i, line := range lines {
		fields, _, _ := strings.Cut(line, sumKey)
		edited := strings.Replace(fields, `"time":"2`, `"time":"1`, 1)
		cases := map[string][]string{
			"was changed":          with(i, i+1, edited+line[len(fields):]),
			"was changed ":         with(i, i+1, fields+"}\n"),
			"was changed  ":        with(i, i+1, line[:40]+"\n"),
			"was changed   ":       with(i, i+1, "hidden\x00"+line),
			"was inserted":         with(i, i, `{"type":"turn"}`+"\n"),
			"was inserted ":        with(i, i, "not JSON\n"),
			"was inserted  ":       with(i, i, edited+ending([]byte(edited))+"\n"),
			"a record was removed": with(i, i+1),
		}
		if i == 0 { // with nothing before it, a fragment may be of format 1
			delete(cases, "was changed  ")
		} else if cases["was inserted   "] = with(i, i, lines[i-1]); i == len(lines)-1 {
			delete(cases, "a record was removed") // only an expected hash shows that
		}
		for want, tampered := range cases {
			_, err := verifyLines(t, p, "", tampered...)
			if text := fmt.Sprint(err); !strings.Contains(text, fmt.Sprintf("line %d ", i+1)) || !strings.Contains(text, strings.TrimSpace(want)) {
				t.Errorf("line %d, %q: %v", i+1, want, err)
			}
		}
	}
	head := must(verifyLines(t, p, "", lines...)).Head
	if _, err := verifyLines(t, p, head, lines[:len(lines)-1]...); err == nil {
		t.Error("the loss of the last record was not seen")
	}
}

func TestATornLineIsNoFailure(t *testing.T) {
	p, lines := newProject(t), sampleLines()
	for _, fragment := range []string{"{", lines[2][:60], lines[2][:len(lines[2])-2], "\x00\x00\x00"} {
		chain, err := verifyLines(t, p, "", lines[0], lines[1], fragment)
		s, _, failure := p.OpenSession(sampleID)
		check(t, errors.Join(err, failure, s.BeginTurn("after the kill")))
		s.Close()
		if later, err := p.Verify(sampleID, ""); err != nil || !slices.Equal(chain.Torn, []int{3}) || !slices.Equal(later.Torn, []int{3}) {
			t.Errorf("%q: %+v, and then %+v, %v", fragment, chain, later, err)
		}
	}
}

func TestGoingOnDoesNotVouchForAChange(t *testing.T) {
	p := newProject(t)
	s := must(p.NewSession())
	check(t, s.AddMessage(llm.Message{Role: llm.User, Content: strings.Repeat("long ", 5000)}))
	s.Close()
	s, _, err := p.OpenSession(s.ID)
	check(t, err)
	defer s.Close()
	check(t, s.BeginTurn("one"))
	must(p.Verify(s.ID, s.Head()))
	lines := strings.SplitAfter(string(must(os.ReadFile(s.file.Name()))), "\n")
	check(t, errors.Join(os.Truncate(s.file.Name(), int64(len(lines[0]+lines[1]))), s.BeginTurn("two")))
	if _, err := p.Verify(s.ID, ""); err == nil {
		t.Error("a record was removed from an open session, and that was not seen")
	}
}

func TestFormat1IsUnchained(t *testing.T) {
	p := newProject(t)
	old := string(must(os.ReadFile("testdata/v1/home/projects/sample-205020bab56eb1d8/20261225-084143-fdtrwy47.jsonl")))
	before := must(verifyLines(t, p, "", old))
	fork, _, err := p.Fork(sampleID)
	check(t, errors.Join(err, fork.BeginTurn("turn")))
	defer fork.Close()
	if after := must(p.Verify(fork.ID, "")); before.Unchained != 40 || before.Lines != 40 || after.Unchained != 40 || after.Lines != 42 {
		t.Errorf("%+v, and then %+v", before, after)
	}
}
