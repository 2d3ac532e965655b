package outage

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnOutageIsLoggedAtItsEndsAndNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		watch := Watch{Logger: slog.New(slog.NewTextHandler(&log, nil)), Down: "gone", Up: "back"}
		watch.Observe(nil)
		assert.Empty(t, log.String())

		for range 15 {
			watch.Observe(errors.New("refused"))
			time.Sleep(time.Minute)
		}
		assert.EqualError(t, watch.Err(), "gone: refused")
		assert.Zero(t, watch.Gauge())

		watch.Observe(nil)
		watch.Observe(nil)
		assert.NoError(t, watch.Err())
		assert.Equal(t, []int{2, 1}, []int{strings.Count(log.String(), "gone"), strings.Count(log.String(), "back")})
	})
}
