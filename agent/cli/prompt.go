package cli

import (
	"context"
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

// readPrompt joins the prompt of the command line and piped input.
func (l *commandLine) readPrompt(ctx context.Context) (prompt string, err error) {
	prompt = l.prompt
	fromStdin := l.promptFile == "-" || l.promptFile == "/dev/stdin"
	if l.promptFile != "" && !fromStdin {
		// The file may be a FIFO, as with <(command), and even opening that can block.
		prompt, err = readInput(ctx, "--prompt-file", nil, func() (*os.File, error) { return os.Open(l.promptFile) })
		if err != nil {
			return "", err
		}
	}
	wait := l.stdin || fromStdin || !l.hasPrompt && !l.yolo && !isTerminal(os.Stdin)
	if info, err := os.Stdin.Stat(); err == nil && !info.IsDir() && (wait || info.Mode()&fs.ModeCharDevice == 0) {
		var patience <-chan time.Time
		if !wait {
			patience = time.After(silentStdin)
		}
		piped, err := readInput(ctx, "stdin", patience, func() (*os.File, error) { return os.Stdin, nil })
		if err != nil {
			return "", err
		}
		if prompt != "" && piped != "" {
			prompt += "\n\n"
		}
		prompt += piped
	}
	if strings.TrimSpace(prompt) == "" {
		return "", errNoPrompt
	}
	return prompt, nil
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
			headless.Notice("stdin was silent for 3 s and is left out; --stdin waits for it")
			return "", nil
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
