package daemon

import (
	"io"
	"time"
)

const (
	logQueueLines = 1024
	logDrainTime  = 2 * time.Second
)

// logWriter keeps a stalled reader of the log, such as a pager, from stalling capture.
type logWriter struct {
	lines   chan string
	drained chan struct{}
	dropped func(reason string, n int)
}

func newLogWriter(out io.Writer, dropped func(reason string, n int)) *logWriter {
	w := &logWriter{make(chan string, logQueueLines), make(chan struct{}), dropped}
	go func() {
		defer close(w.drained)
		// The channel is never closed, as a straggler may still log.
		for line := <-w.lines; line != ""; line = <-w.lines {
			_, _ = io.WriteString(out, line) // There is nowhere to report it.
		}
	}()
	return w
}

func (w *logWriter) Write(line []byte) (int, error) {
	select {
	case w.lines <- string(line):
	default:
		w.dropped("queue_full", 1)
	}
	return len(line), nil
}

// drain writes what is queued, unless that takes too long, and then stops.
func (w *logWriter) drain() {
	go func() { w.lines <- "" }()
	select {
	case <-w.drained:
	case <-time.After(logDrainTime):
	}
}
