package remote

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"crucible/agent/internal/config"
	"crucible/agent/proc"
)

// The first argument of each of the two sessions on the server. The second is the link's name.
const linkRole, agentRole = "--ssh-link", "--ssh-agent"

const (
	poll        = 50 * time.Millisecond
	answerWait  = 5 * time.Second // after which a link counts as down
	longestWait = 24 * time.Hour  // for a new link
)

var errNoLink = errors.New("the link of crucible ssh is down")

// Arrive is the start of every run. If crucible ssh has started this one, or its parent, it returns what came
// along from the laptop, and makes args and os.Args the user's. For the link's end it does not return.
func Arrive(args *[]string) (laptop config.Laptop, err error) {
	role, name := "", ""
	if len(*args) == 3 {
		role, name = (*args)[1], (*args)[2]
	}
	if role == linkRole {
		if err := serveLink(name); err != nil {
			fmt.Printf("%scannot listen on the server (%v): make room there, or set TMPDIR to a short path\n", answerMark, err)
		}
		os.Exit(0)
	} else if role == agentRole {
		os.Setenv(proc.LinkVariable, name)
	} else if os.Getenv(proc.LinkVariable) == "" {
		return laptop, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var g greeting
	response, err := get(ctx, greetingPath)
	if err != nil {
		return laptop, err
	} else if json.NewDecoder(response.Body).Decode(&g) != nil {
		return laptop, errors.New("another program on the server has taken the link of crucible ssh: try again")
	}
	if role == agentRole {
		os.Setenv(proc.LinkVariable, name+" "+g.Token)
		os.Args = os.Args[:1]
		for _, arg := range g.Args {
			os.Args = append(os.Args, string(arg))
		}
		*args = os.Args
	}
	g.Relay = link{attachable: g.Terminal}
	return g.Laptop, nil
}

func socketOf(name string) string { return filepath.Join(os.TempDir(), "crucible-"+name, "link") }

// serveLink carries the connections to a private socket over stdin and stdout, until the link ends.
func serveLink(name string) error {
	signal.Ignore(syscall.SIGPIPE)
	dir := filepath.Dir(socketOf(name))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketOf(name)})
	if err != nil {
		return err
	}
	fmt.Println(answerMark + "ready")
	laptop := newChannels(os.Stdout)
	go func() {
		for id := uint32(0); ; id++ {
			if conn, err := listener.Accept(); err == nil {
				laptop.add(id, conn)
			}
		}
	}()
	laptop.receive(bufio.NewReader(os.Stdin), nil)
	return nil
}

// A link is the way to the relay that proc.LinkVariable names at the moment. Attaching changes that.
type link struct{ attachable bool }

// RoundTrip uses a connection of its own, which ends with the request's context or when the link is replaced.
func (link) RoundTrip(request *http.Request) (*http.Response, error) {
	current := os.Getenv(proc.LinkVariable)
	name, token, _ := strings.Cut(current, " ")
	conn, err := net.Dial("unix", socketOf(name))
	if err != nil {
		return nil, errNoLink
	}
	go func() {
		defer conn.Close()
		for request.Context().Err() == nil && os.Getenv(proc.LinkVariable) == current {
			time.Sleep(poll)
		}
	}()
	// Once a link has ended, another user could make a folder of its name.
	if dir, err := os.Lstat(filepath.Dir(socketOf(name))); err != nil || int(dir.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return nil, errNoLink
	}
	request.Header.Set("Authorization", token)
	request.Write(conn) // a refusal may come before all is sent
	return http.ReadResponse(bufio.NewReader(conn), request)
}

// Answers reports whether the link is up.
func (link) Answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	_, err := get(ctx, "/")
	return err == nil
}

// Await waits for a link that is up, unless nobody could attach one.
func (l link) Await(ctx context.Context) bool {
	for start := time.Now(); l.attachable && time.Since(start) < longestWait && ctx.Err() == nil; time.Sleep(poll) {
		if l.Answers(ctx) {
			return true
		}
	}
	return false
}

func get(ctx context.Context, path string) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://relay"+path, nil) // the URL is well formed
	return link{}.RoundTrip(request)
}
