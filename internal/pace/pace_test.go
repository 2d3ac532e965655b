package pace

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWait(t *testing.T) {
	for ring, want := range map[time.Duration]time.Duration{0: time.Second, 3 * time.Second: 3 * time.Second, time.Hour: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			bell, start := NewBell(), time.Now()
			defer time.AfterFunc(ring, bell.Ring).Stop()
			assert.Equal(t, ring < time.Minute, bell.Wait(t.Context(), time.Second, time.Minute))
			assert.Equal(t, want, time.Since(start))
		})
	}
}
