package linequeue

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStalledReaderDropsLinesAndCountsThem(t *testing.T) {
	const lines = 2 * maxLines
	reader, stalled := io.Pipe()
	dropped := 0
	w := New(stalled, func() { dropped++ })
	for n := range lines {
		fmt.Fprintln(w, n)
	}
	go func() {
		w.Drain()
		stalled.Close()
	}()
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Positive(t, dropped)
	assert.Equal(t, lines-dropped, strings.Count(string(text), "\n"))
}
