package tlsparse

import (
	"golang.org/x/time/rate"
)

// Budget bounds the memory and the decompression work of all connections.
type Budget struct {
	buffers  pool
	decoders pool
	windows  pool
	excess   *rate.Limiter
	dropped  func(reason string, n int)
}

// NewBudget returns a Budget that reports each loss to dropped, which may be nil.
func NewBudget(dropped func(reason string, n int)) *Budget {
	if dropped == nil {
		dropped = func(string, int) {}
	}
	return &Budget{
		buffers:  pool{size: bufferMemory, held: map[int]int{}},
		decoders: pool{size: decoderMemory, held: map[int]int{}},
		windows:  pool{size: windowMemory, held: map[int]int{}},
		excess:   rate.NewLimiter(excessPerSecond, excessBurst),
		dropped:  dropped,
	}
}

// InUse is the number of bytes that connections hold.
func (b *Budget) InUse() int { return b.buffers.used + b.decoders.used + b.windows.used }

// pool is an amount of memory. Its last quarter is kept for owners that hold
// little, so that a greedy process cannot starve the others.
type pool struct {
	size, used int
	held       map[int]int
}

func (p *pool) take(owner, n int) bool {
	limit := p.size
	if p.held[owner]+n > p.size/64 {
		limit -= p.size / 4
	}
	if p.used+n > limit {
		return false
	}
	p.used += n
	p.held[owner] += n
	return true
}

func (p *pool) give(owner, n int) {
	p.used -= n
	if p.held[owner] -= n; p.held[owner] == 0 {
		delete(p.held, owner)
	}
}

func (c *Conn) reserve(n int) bool { return c.options.Budget.buffers.take(c.options.Owner, n) }
func (c *Conn) release(n int)      { c.options.Budget.buffers.give(c.options.Owner, n) }

// spend reports whether the connection may do this much more work.
func (c *Conn) spend(work int) bool {
	if c.credit -= work; c.credit < 0 && c.options.Budget.excess.AllowN(c.now, -c.credit) {
		c.credit = 0
	}
	return c.credit >= 0
}
