// Package outage tracks whether something that the daemon depends on is
// working, and logs only when that changes.
package outage

import (
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// reminder is how often a lasting outage is logged again.
const reminder = 10 * time.Minute

// Watch is the state of one dependency. It is safe for concurrent use.
type Watch struct {
	Logger *slog.Logger
	// Down and Up are the messages for the start and the end of an outage.
	Down, Up string

	mu     sync.Mutex
	cause  error
	logged time.Time
}

// Observe takes the result of an attempt.
func (w *Watch) Observe(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil && (w.cause == nil || time.Since(w.logged) > reminder):
		w.logged = time.Now()
		w.Logger.Warn(w.Down, "error", err)
	case err == nil && w.cause != nil:
		w.Logger.Info(w.Up)
	}
	w.cause = err
}

// Err describes the present outage, if there is one.
func (w *Watch) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cause == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", w.Down, w.cause)
}

// Gauge is 1, or 0 during an outage.
func (w *Watch) Gauge() float64 {
	if w.Err() != nil {
		return 0
	}
	return 1
}
