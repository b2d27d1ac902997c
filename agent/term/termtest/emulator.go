// Package termtest is a small terminal emulator, so that tests can check what a
// user would see. It knows only the codes that crucible means to send, and records any other.
package termtest

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// An Emulator is a screen with unlimited scrollback. It is safe for concurrent use.
type Emulator struct {
	mu            sync.Mutex
	width, height int
	rows          []row // the scrollback, then the screen
	top           int   // the first row of the screen
	y, x          int   // x is width while a wrap is pending
	unread        string
	raw           strings.Builder
	unknown       []string
	csi           *regexp.Regexp
	noWrap        bool
	title         string
	savedTitles   []string
}

type row struct {
	cells   []string // the right half of a wide character is ""
	wrapped bool     // the line goes on in the next row
}

// New returns an empty terminal.
func New(width, height int) *Emulator {
	return &Emulator{width: width, height: height, rows: make([]row, 1), csi: regexp.MustCompile(`^\x1b\[([0-?]*)([@-~])?`)}
}

// Write interprets output.
func (e *Emulator) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.raw.Write(p)
	e.unread += string(p)
	for e.unread != "" && e.unread != "\x1b" && utf8.FullRuneInString(e.unread) {
		r, size := utf8.DecodeRuneInString(e.unread)
		if strings.HasPrefix(e.unread, "\x1b]") {
			body, _, ended := strings.Cut(e.unread[2:], "\a")
			if !ended {
				break
			}
			e.setTitle(body)
			size = len(body) + 3
		} else if !strings.HasPrefix(e.unread, "\x1b[") {
			e.put(r)
		} else if match := e.csi.FindStringSubmatch(e.unread); match[0] == e.unread && match[2] == "" {
			break
		} else {
			e.control(match[1], match[2])
			size = len(match[0])
		}
		e.unread = e.unread[size:]
	}
	return len(p), nil
}

func (e *Emulator) setTitle(body string) {
	if title, ok := strings.CutPrefix(body, "2;"); ok {
		e.title = title
	} else {
		e.unknown = append(e.unknown, "\x1b]"+body)
	}
}

func (e *Emulator) put(r rune) {
	switch {
	case r == '\a':
	case r == '\r':
		e.x = 0
	case r == '\n':
		e.lineFeed()
	case r == '\b':
		e.x = max(0, e.x-1)
	case r == '\t':
		e.x = max(e.x, min(e.width-1, e.x+8-e.x%8))
	case unicode.IsControl(r):
		e.unknown = append(e.unknown, string(r))
	case unicode.Is(unicode.Mn, r) && e.x > 0 && e.x <= len(e.rows[e.y].cells):
		e.rows[e.y].cells[e.x-1] += string(r)
	case unicode.Is(unicode.Han, r), r >= 0x1f300:
		e.place(string(r), "")
	default:
		e.place(string(r))
	}
}

func (e *Emulator) place(cells ...string) {
	if e.x+len(cells) > e.width && e.noWrap {
		return
	} else if e.x+len(cells) > e.width {
		e.rows[e.y].wrapped = true
		e.lineFeed()
		e.x = 0
	}
	line := &e.rows[e.y]
	for len(line.cells) < e.x+len(cells) {
		line.cells = append(line.cells, " ")
	}
	e.x += copy(line.cells[e.x:], cells)
}

func (e *Emulator) lineFeed() {
	if e.y++; e.y == len(e.rows) {
		e.rows = append(e.rows, row{})
	}
	e.top = max(e.top, e.y-e.height+1)
}

func (e *Emulator) control(parameters, final string) {
	n, err := strconv.Atoi(parameters)
	if err != nil {
		n = 1
	}
	switch line := &e.rows[e.y]; {
	case final == "m", parameters == "?2004":
	case parameters == "?7":
		e.noWrap = final == "l"
	case parameters+final == "22;2t":
		e.savedTitles = append(e.savedTitles, e.title)
	case parameters+final == "23;2t" && len(e.savedTitles) > 0:
		last := len(e.savedTitles) - 1
		e.title, e.savedTitles = e.savedTitles[last], e.savedTitles[:last]
	case final == "A":
		e.y = max(e.top, e.y-n)
	case final == "C":
		e.x = min(e.width-1, e.x+n)
	case final == "H" && parameters == "":
		e.y, e.x = e.top, 0
	case final == "K", final == "J":
		line.cells, line.wrapped = line.cells[:min(len(line.cells), e.x, e.width-1)], false
		if final == "J" {
			e.rows = e.rows[:e.y+1]
		}
	case final == "L":
		e.rows = append(e.rows[:e.y], append([]row{{}}, e.rows[e.y:]...)...)
		e.rows = e.rows[:min(len(e.rows), e.top+e.height)]
	default:
		e.unknown = append(e.unknown, "\x1b["+parameters+final)
	}
}

// Resize rewraps every line, as tmux does.
func (e *Emulator) Resize(width, height int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	old, oldY, oldX := e.rows, e.y, e.x
	e.width, e.height, e.rows, e.top, e.y, e.x = width, height, make([]row, 1), 0, 0, 0
	var y, x int
	for i, line := range old {
		for j, cell := range line.cells {
			for _, r := range cell {
				e.put(r)
			}
			if i == oldY && j == oldX {
				y, x = e.y, e.x-1
			}
		}
		if i == oldY && oldX >= len(line.cells) {
			y, x = e.y, e.x
		}
		if !line.wrapped && i < len(old)-1 {
			e.put('\r')
			e.put('\n')
		}
	}
	e.y, e.x, e.top = y, x, min(e.top, y)
	e.rows = e.rows[:min(len(e.rows), e.top+height)]
}

// Forget drops the scrollback and the record of bytes, which would slow a long run down.
func (e *Emulator) Forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rows, e.y, e.top = e.rows[e.top:], e.y-e.top, 0
	e.raw.Reset()
}

// Text returns the scrollback and the screen, with wrapped lines joined.
func (e *Emulator) Text() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.TrimRight(join(e.rows), "\n")
}

// AroundCursor returns the text above the cursor's row, and that from its row down.
func (e *Emulator) AroundCursor() (above, below string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return join(e.rows[:e.y]), join(e.rows[e.y:])
}

func join(rows []row) string {
	var text strings.Builder
	for _, line := range rows {
		text.WriteString(strings.Join(line.cells, ""))
		if !line.wrapped {
			text.WriteByte('\n')
		}
	}
	return text.String()
}

// Column returns the cursor's column, from 0.
func (e *Emulator) Column() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.x
}

// Title returns the window's title.
func (e *Emulator) Title() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.title
}

// Raw returns every byte written so far.
func (e *Emulator) Raw() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.raw.String()
}

// Unknown returns the control codes that the emulator did not expect.
func (e *Emulator) Unknown() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.unknown
}
