// Package fair shares an amount of memory so that a greedy owner cannot starve the others.
package fair

// Pool keeps its last quarter for owners that hold no more than a 64th of it.
// It needs only its Size to be set.
type Pool[Owner comparable] struct {
	Size int
	used int
	held map[Owner]int
}

// Take reports whether there was room.
func (p *Pool[Owner]) Take(owner Owner, n int) bool {
	limit := p.Size
	if p.held[owner]+n > p.Size/64 {
		limit -= p.Size / 4
	}
	if p.used+n > limit {
		return false
	}
	if p.held == nil {
		p.held = map[Owner]int{}
	}
	p.used += n
	p.held[owner] += n
	return true
}

// Give returns what an owner has taken.
func (p *Pool[Owner]) Give(owner Owner, n int) {
	p.used -= n
	if held := p.held[owner] - n; held == 0 {
		delete(p.held, owner)
	} else {
		p.held[owner] = held
	}
}

// Used is what all owners hold.
func (p *Pool[Owner]) Used() int { return p.used }

// Held is what one owner holds.
func (p *Pool[Owner]) Held(owner Owner) int { return p.held[owner] }
