package fair

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGreedyOwnersLeaveRoom(t *testing.T) {
	pool := Pool[string]{Size: 6400}
	takeAll := func(owner string) int {
		for pool.Take(owner, 10) {
		}
		return pool.Held(owner)
	}
	assert.Equal(t, 4800, takeAll("first"))
	assert.Equal(t, 1200, takeAll("second"))
	assert.Equal(t, 100, takeAll("third"))
	assert.Equal(t, 100, takeAll("fourth"))

	pool.Give("first", 4800)
	assert.Equal(t, 1400, pool.Used())
	assert.Greater(t, takeAll("third"), 3000)
}
