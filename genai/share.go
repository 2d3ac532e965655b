package genai

const (
	// maxHeld bounds the memory of all calls in flight, beyond their fair shares.
	maxHeld = 48 << 20
	// fairShare is what a call may hold whatever the others do.
	fairShare = 64 << 10
	// checkInterval is how many bytes an observer reads between checks.
	checkInterval = 4 << 10
)

// share is one observer's part of the Decoder's memory.
type share struct {
	held      int
	unchecked int
}

// due counts bytes read, and reports when the share should be checked again.
func (s *share) due(n int) bool {
	s.unchecked += n
	return s.unchecked >= checkInterval
}

// hold records the observer's size.
func (s *share) hold(d *Decoder, size int) {
	d.held += size - s.held
	s.held, s.unchecked = size, 0
}

// allows is hold, and reports whether the observer may go on.
func (s *share) allows(d *Decoder, size int) bool {
	grew := size > s.held
	s.hold(d, size)
	if grew && size > fairShare && d.held > maxHeld {
		d.dropped(dropMemory, 1)
		return false
	}
	return true
}
