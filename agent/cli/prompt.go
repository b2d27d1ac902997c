package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"crucible/agent/headless"
	"crucible/store/jsonc"
)

const (
	maxInput    = 4 << 20
	silentStdin = 3 * time.Second
)

var errNoPrompt = usage("there is no prompt; give one with -p PROMPT, --prompt-file FILE or on stdin, or run crucible in a terminal")

// errSilent is what readInput returns when its patience has run out.
var errSilent = errors.New("stdin was silent for 3 s and is left out; --stdin waits for it")

// joinInputs joins the prompt of the command line and piped input. dropped reports that stdin was
// left out for its silence.
func (l *commandLine) joinInputs(ctx context.Context) (prompt string, dropped bool, err error) {
	prompt = l.prompt
	fromStdin := l.promptFile == "-" || l.promptFile == "/dev/stdin"
	if l.promptFile != "" && !fromStdin {
		// The file may be a FIFO, as with <(command), and even opening that can block.
		prompt, err = readInput(ctx, "--prompt-file", nil, func() (*os.File, error) { return os.Open(l.promptFile) })
		if err != nil {
			return "", false, err
		}
	}
	wait := l.stdin || fromStdin || !l.hasPrompt && !l.yolo && !isTerminal(os.Stdin)
	piped, err := readStdin(ctx, wait)
	if dropped = err == errSilent; dropped {
		headless.Notice(err.Error())
	} else if err != nil {
		return "", false, err
	}
	if prompt != "" && piped != "" {
		prompt += "\n\n"
	}
	if prompt += piped; strings.TrimSpace(prompt) == "" {
		return "", dropped, errNoPrompt
	}
	return prompt, dropped, nil
}

// readStdin returns the piped input. Unless it was asked for, it may be the list that a loop such
// as "while read f; do crucible -p ...; done" is going through.
func readStdin(ctx context.Context, asked bool) (string, error) {
	open := func() (*os.File, error) { return os.Stdin, nil }
	info, err := os.Stdin.Stat()
	switch {
	case err != nil || info.IsDir() || !asked && info.Mode()&fs.ModeCharDevice != 0:
		return "", nil
	case asked:
		return readInput(ctx, "stdin", nil, open)
	}
	if offset, _ := os.Stdin.Seek(0, io.SeekCurrent); info.Mode().IsRegular() && offset > 0 {
		if offset < info.Size() {
			headless.Notice("stdin is a file that another program is partway through, and is left to it; --stdin takes the rest")
		}
		return "", nil
	}
	// A pipe does not tell who else reads it, but one that was made for this run is not the parent's input.
	parents, err := os.Stat(fmt.Sprintf("/proc/%d/fd/0", os.Getppid()))
	shared := !info.Mode().IsRegular() && (err != nil || os.SameFile(info, parents))
	piped, err := readInput(ctx, "stdin", time.After(silentStdin), open)
	if piped != "" && shared {
		headless.Notice(fmt.Sprintf("all of stdin (%d bytes) was taken as input to the prompt; in a loop that reads a list, add </dev/null", len(piped)))
	}
	return piped, err
}

// readInput reads a file to its end. It gives up if patience runs out before the first byte.
func readInput(ctx context.Context, name string, patience <-chan time.Time, open func() (*os.File, error)) (string, error) {
	var data []byte
	spoke, done := make(chan struct{}), make(chan error, 1)
	go func() {
		file, err := open()
		if err == nil {
			first := make([]byte, 1)
			n, _ := file.Read(first)
			close(spoke)
			if n > 0 || !isTerminal(file) {
				data, err = io.ReadAll(io.LimitReader(io.MultiReader(strings.NewReader(string(first[:n])), file), maxInput+1))
			}
		}
		done <- err
	}()
	for heard := spoke; ; {
		select {
		case <-heard:
			heard, patience = nil, nil
		case <-patience:
			return "", errSilent
		case <-ctx.Done():
			return "", ctx.Err()
		case err := <-done:
			if err != nil {
				return "", usage("cannot read %s: %w", name, err)
			}
			if len(data) > maxInput {
				return "", usage("%s has more than 4 MB; save it in a file, and name that in the prompt", name)
			}
			return jsonc.Text(data), nil
		}
	}
}
