package attach

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"crucible/agent"
	"crucible/agent/proc"
	"crucible/agent/repl"
)

// The descriptors that startHost passes on.
const masterFD, clientFD = 3, 4

// A host holds the REPL's terminal, and is its [repl.Link].
type host struct {
	stop   context.CancelCauseFunc
	master *os.File
	guest  atomic.Pointer[guest] // the latest client

	reading sync.Mutex // keeps the output in order, and guards buffer
	buffer  [16 << 10]byte

	// These belong to the REPL's goroutine.
	published repl.Summary
	door      *os.File
	next      string // the session that the client is to attach to instead
}

// serve runs the REPL in the host.
func serve(ctx context.Context, options agent.Options, start repl.Start) error {
	unix.CloseOnExec(masterFD)
	unix.CloseOnExec(clientFD)
	h, client := &host{master: os.NewFile(masterFD, "terminal")}, os.NewFile(clientFD, "client")
	ctx, h.stop = context.WithCancelCause(ctx)
	if os.Getenv("GPG_TTY") != "" { // a passphrase has to be asked for on this terminal
		name, _ := os.Readlink("/proc/self/fd/0")
		os.Setenv("GPG_TTY", name)
	}
	proc.RunAsJobs()
	go h.followJobs()
	first := newGuest(client, client)
	h.guest.Store(first)
	go h.listen(first)
	output, _ := h.master.SyscallConn()
	go output.Read(func(uintptr) bool { // called whenever there is more
		for h.passOutput() {
		}
		return false
	})

	start.Link = h
	last := message{kind: ended}
	if err := repl.Run(ctx, options, start); err != nil {
		last.text = err.Error()
	}
	g, parting := h.guest.Load(), h.published
	if h.withdraw(parting.Session); parting.Screen != "" && parting.Turns > 0 {
		writeNote(parting)
		if !g.gone.Load() { // it came too late for this process
			h.next = parting.Session
		}
	}
	if h.flush(); h.next != "" {
		last = message{redirect, h.next}
	}
	g.dismiss(last)
	select {
	case <-g.served:
	case <-time.After(patience):
	}
	return nil
}

// passOutput sends on what has been written to the terminal, and reports whether there was any.
func (h *host) passOutput() bool {
	h.reading.Lock()
	defer h.reading.Unlock()
	n, _ := unix.Read(masterFD, h.buffer[:])
	if n > 0 {
		h.guest.Load().send(message{data, string(h.buffer[:n])})
	}
	return n > 0
}

// flush passes on as much as a terminal can hold, so that it ends although a command keeps writing.
func (h *host) flush() {
	for i := 0; i < 32 && h.passOutput(); i++ {
	}
}

// followJobs suspends and continues with a program that the terminal is lent to.
func (h *host) followJobs() {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGCHLD, unix.SIGCONT)
	for sig := range signals {
		var info unix.Siginfo
		switch job, _ := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP); {
		case job <= 1, job == os.Getpid():
		case sig == unix.SIGCONT:
			unix.Kill(-job, unix.SIGCONT)
		case unix.Waitid(unix.P_PGID, job, &info, unix.WSTOPPED|unix.WNOHANG, nil) == nil && info.Signo != 0:
			h.Suspend()
		}
	}
}

func (h *host) Presence() (present, redraw bool) {
	g := h.guest.Load()
	if redraw = g.behind.Load() && len(g.queue) == 0; redraw {
		h.flush() // which drops it
		g.behind.Store(false)
	}
	return !g.gone.Load(), redraw
}

func (h *host) Suspend() {
	h.flush()
	h.guest.Load().send(message{kind: suspend})
}

func (h *host) Detach(farewell string) bool {
	if h.flush(); h.door != nil {
		h.guest.Load().dismiss(message{detached, farewell + "\r\n"})
	}
	return h.door != nil
}

// Publish needs no lock on the files: only one process can have the session open.
func (h *host) Publish(summary repl.Summary) {
	old := h.published
	if h.published = summary; summary == old || folder() == "" {
		return
	}
	if summary.Session != old.Session {
		h.withdraw(old.Session)
		h.openDoor(summary.Session)
	}
	writeNote(summary)
}

func (h *host) Parting(session string) repl.Summary { return readNote(session).Summary }

func (h *host) HandOver(session string) bool {
	for range 30 { // a host that has just opened the session has no door yet
		if isAlive(session) {
			h.next = session
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return h.next != ""
}
