package probe

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newFlow() (*flow, *captured) {
	c := &captured{fixture: &fixture{judge: func(*captured, Direction) Interest { return Undecided }}}
	return &flow{stream: c, reorders: true, earlyBytes: new(int)}, c
}

// Segments are repeated, overlapped, shuffled and lost. Each byte that any of
// them held is delivered once, in place, and every other byte is a gap.
func TestFlowPutsSegmentsInOrder(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		text := filler("text", 1+random.IntN(2000))
		var want []byte
		f, got := newFlow()
		for range random.IntN(60) {
			from := random.IntN(len(text))
			to := min(len(text), from+1+random.IntN(200))
			want = append(want, make([]byte, max(0, to-len(want)))...)
			copy(want[from:], text[from:to])
			f.accept(Received, time.Time{}, uint64(from), text[from:to], [2]uint64{})
		}
		f.close(time.Time{})
		require.True(t, slices.Equal(want, got.bytes[Received]), "seed %d", seed)
		require.Zero(t, *f.earlyBytes, "seed %d", seed)
	}
}

func TestFlowReportsALostRequestBeforeItsReply(t *testing.T) {
	f, got := newFlow()
	got.fixture.judge = func(c *captured, _ Direction) Interest {
		assert.EqualValues(t, 40, c.gaps[Sent])
		return Undecided
	}
	f.accept(Received, time.Time{}, 0, []byte("reply"), [2]uint64{Sent: 40})
	assert.Equal(t, "reply", string(got.bytes[Received]))
}

func TestFlowGivesUpOnAHoleAtItsLimit(t *testing.T) {
	f, got := newFlow()
	for i := range uint64(maxEarlySegments + 1) {
		f.accept(Received, time.Time{}, 7+i, []byte("x"), [2]uint64{})
	}
	assert.EqualValues(t, 7, got.gaps[Received])
	assert.Equal(t, maxEarlySegments+1, got.count[Received])
	assert.Zero(t, *f.earlyBytes)
}
