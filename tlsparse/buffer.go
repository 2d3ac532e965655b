package tlsparse

// buffer holds a unit that arrived in pieces, charged to the Budget.
type buffer []byte

func (b *buffer) add(c *Conn, p []byte) error {
	if need := len(*b) + len(p); need > cap(*b) {
		size := max(need, cap(*b)+cap(*b)/2)
		if !c.reserve(size - cap(*b)) {
			return errMemory
		}
		*b = append(make(buffer, 0, size), *b...)
	}
	*b = append(*b, p...)
	return nil
}

// complete returns the whole unit, given its last piece, and empties the
// buffer. A unit that came in one piece is not copied.
func (b *buffer) complete(c *Conn, last []byte) ([]byte, error) {
	if len(*b) == 0 {
		return last, nil
	}
	err := b.add(c, last)
	whole := *b
	b.free(c)
	return whole, err
}

func (b *buffer) free(c *Conn) {
	if *b != nil {
		c.release(cap(*b))
		*b = nil
	}
}
