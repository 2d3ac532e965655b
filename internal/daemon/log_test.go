package daemon

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStalledLogDropsLinesAndCountsThem(t *testing.T) {
	const lines = 2 * logQueueLines
	reader, stalled := io.Pipe()
	dropped := 0
	w := newLogWriter(stalled, func(_ string, n int) { dropped += n })
	for n := range lines {
		fmt.Fprintln(w, n)
	}
	go func() {
		w.drain()
		stalled.Close()
	}()
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Positive(t, dropped)
	assert.Equal(t, lines-dropped, strings.Count(string(text), "\n"))
}
