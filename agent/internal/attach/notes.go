package attach

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"crucible/agent/internal/disk"
	"crucible/agent/repl"
	"crucible/store"
)

const (
	// HostVariable tells a process that it is the host. It holds the session to resume, or else "-".
	HostVariable = "CRUCIBLE_HOSTED"

	noteLife    = 7 * 24 * time.Hour // once its host has gone
	largestNote = 4 << 20
)

// A Note is what a host says of its session. It stays if the host ends while the user is away.
type Note struct {
	repl.Summary
	PID     int
	Changed time.Time
}

func folder() string { return store.FindHome().Path("attach") }

func notePath(session string) string { return filepath.Join(folder(), filepath.Base(session)+".json") }

// A door is the named pipe through which a client asks for a host. Unlike a socket, it takes the right
// to write in crucible's home, which no confined command has on any kernel, and its path may be long.
func doorPath(session string) string { return filepath.Join(folder(), filepath.Base(session)+".door") }

// findDoor fails unless a host reads the door.
func findDoor(session string) (*os.File, error) {
	return os.OpenFile(doorPath(session), os.O_WRONLY|syscall.O_NONBLOCK, 0)
}

func isAlive(session string) bool {
	door, err := findDoor(session)
	door.Close()
	return err == nil
}

// readNote returns the zero value if there is none.
func readNote(session string) (note Note) {
	json.Unmarshal([]byte(disk.Folders{}.Head(notePath(session), largestNote)), &note)
	return note
}

func writeNote(summary repl.Summary) {
	data, _ := json.Marshal(Note{summary, os.Getpid(), time.Now()})
	if path := notePath(summary.Session); os.WriteFile(path+".new", data, 0o600) == nil {
		os.Rename(path+".new", path)
	}
}

func removeNote(session string) {
	os.Remove(doorPath(session))
	os.Remove(notePath(session))
}

// List returns the sessions that can be attached to and whose ids start with prefix, oldest first.
// It removes the notes that are of no more use.
func List(prefix string) (notes []Note) {
	entries, _ := os.ReadDir(folder())
	for _, entry := range entries {
		session, isNote := strings.CutSuffix(entry.Name(), ".json")
		if !isNote || !strings.HasPrefix(session, prefix) {
			continue
		}
		switch note := readNote(session); {
		case isAlive(session):
			notes = append(notes, note)
		case note.Turns > 0 && time.Since(note.Changed) < noteLife:
			note.State = "ended"
			notes = append(notes, note)
		default:
			removeNote(session)
		}
	}
	return notes
}
