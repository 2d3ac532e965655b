package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// skipper passes over one string, object or array.
type skipper struct {
	depth    int
	inString bool
	escaped  bool // The last byte was a backslash that escapes the next.
}

// next returns how many bytes of p belong to the value, and whether it ends there.
func (k *skipper) next(p []byte, maxDepth int) (used int, done bool, err error) {
	for i := 0; i < len(p); {
		if k.inString {
			n, closed, escaped := skipString(p[i:], k.escaped)
			i, k.inString, k.escaped = i+n, !closed, escaped
			if closed && k.depth == 0 {
				return i, true, nil
			}
			continue
		}
		c := p[i]
		i++
		switch c {
		case '"':
			k.inString = true
		case '{', '[':
			if k.depth++; k.depth > maxDepth {
				return i, false, ErrDepth
			}
		case '}', ']':
			if k.depth--; k.depth == 0 {
				return i, true, nil
			}
		}
	}
	return len(p), false, nil
}

// skipString passes over the inside of a string and its closing quote.
func skipString(p []byte, escaped bool) (used int, closed, stillEscaped bool) {
	i := 0
	if escaped {
		i = 1
	}
	for i < len(p) {
		i += indexSpecial(p[i:])
		if i == len(p) {
			break
		}
		if p[i] == '"' {
			return i + 1, true, false
		}
		i += 2
	}
	return len(p), false, i > len(p)
}

// specials has its lowest set bit in the first of eight bytes that is a quote
// or a backslash, and is zero if there is none.
func specials(word uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	quotes, slashes := word^(ones*'"'), word^(ones*'\\')
	return ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs
}

// indexSpecial returns the index of the first quote or backslash, or len(p).
// Most strings are short, and a word at a time is fastest for those; long runs
// go to the vectorised search, in windows so that neither search runs far
// past what the other finds.
func indexSpecial(p []byte) int {
	const wordwise, window = 128, 2048
	i := 0
	for ; i+8 <= len(p) && i < wordwise; i += 8 {
		if found := specials(binary.LittleEndian.Uint64(p[i:])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for len(p)-i >= 8 {
		run := p[i:min(len(p), i+window)]
		end := len(run)
		if slash := bytes.IndexByte(run, '\\'); slash >= 0 {
			end = slash
		}
		if quote := bytes.IndexByte(run[:end], '"'); quote >= 0 {
			end = quote
		}
		if i += end; end < len(run) {
			return i
		}
	}
	for i < len(p) && p[i] != '"' && p[i] != '\\' {
		i++
	}
	return i
}
