// Package linequeue keeps a stalled reader, such as a pager, from stalling whoever prints.
package linequeue

import (
	"io"
	"time"
)

const (
	maxLines   = 8192
	drainLimit = 5 * time.Second
)

// Writer passes each Write on from a goroutine of its own. It is safe for concurrent use.
type Writer struct {
	lines    chan string // Never closed, as a straggler may still write. An empty line ends it.
	drained  chan struct{}
	overflow func()
}

// New returns a Writer that calls overflow for each line that it has no room for.
func New(out io.Writer, overflow func()) *Writer {
	w := &Writer{make(chan string, maxLines), make(chan struct{}), overflow}
	go func() {
		defer close(w.drained)
		for line := <-w.lines; line != ""; line = <-w.lines {
			_, _ = io.WriteString(out, line) // There is nowhere to report it.
		}
	}()
	return w
}

// Write takes a line that is not empty, and never waits or fails.
func (w *Writer) Write(line []byte) (int, error) {
	select {
	case w.lines <- string(line):
	default:
		w.overflow()
	}
	return len(line), nil
}

// Drain writes what is queued and then the last lines, unless that takes too long.
func (w *Writer) Drain(last ...string) {
	go func() {
		for _, line := range append(last, "") {
			w.lines <- line
		}
	}()
	select {
	case <-w.drained:
	case <-time.After(drainLimit):
	}
}
