// Package pace lets background work follow activity, so that an idle daemon sleeps.
package pace

import (
	"context"
	"time"
)

// Bell remembers that something has happened since it was last received from.
type Bell chan struct{}

// NewBell returns a silent bell.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait returns when the bell has rung, but no sooner than soonest and no later
// than latest. It reports whether the bell rang, and gives up when ctx ends.
func (b Bell) Wait(ctx context.Context, soonest, latest time.Duration) bool {
	start := time.Now()
	select {
	case <-ctx.Done():
		return false
	case <-time.After(max(soonest, latest)):
		return false
	case <-b:
	}
	select {
	case <-ctx.Done():
	case <-time.After(soonest - time.Since(start)):
	}
	return true
}
