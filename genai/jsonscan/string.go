package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxEscape   = len(`\ud83d\ude00`)
	scratchSize = 4096
	// plainRun is the length from which text without escapes is passed on in place.
	plainRun = 512
)

// Decoded text is gathered in a buffer that is borrowed for one piece, so that
// a scanner which waits for more bytes holds none.
var scratches = sync.Pool{New: func() any { return new([scratchSize]byte) }}

// stringDecoder undoes the escapes of one string.
type stringDecoder struct {
	held    [2 * maxEscape]byte // An escape that the end of a write cut in two.
	heldLen int
	scratch *[scratchSize]byte
}

// next decodes a piece from the start of p, which is not empty. The piece is
// valid until release.
func (d *stringDecoder) next(p []byte) (piece []byte, used int, closed bool) {
	if d.heldLen > 0 {
		return d.resume(p)
	}
	plain := indexSpecial(p)
	switch {
	case plain == len(p):
		return p, plain, false
	case p[plain] == '"':
		return p[:plain], plain + 1, true
	case plain >= plainRun:
		return p[:plain], plain, false
	}
	return d.unescape(p)
}

func (d *stringDecoder) borrow() *[scratchSize]byte {
	d.scratch = scratches.Get().(*[scratchSize]byte)
	return d.scratch
}

func (d *stringDecoder) release() {
	if d.scratch != nil {
		scratches.Put(d.scratch)
		d.scratch = nil
	}
}

func (d *stringDecoder) unescape(p []byte) (piece []byte, used int, closed bool) {
	out := d.borrow()
	i, n := 0, 0
	for i < len(p) && n <= scratchSize-16 {
		if i+8 <= len(p) {
			word := binary.LittleEndian.Uint64(p[i:])
			binary.LittleEndian.PutUint64(out[n:], word)
			found := specials(word)
			if found == 0 {
				i, n = i+8, n+8
				continue
			}
			plain := bits.TrailingZeros64(found) / 8
			i, n = i+plain, n+plain
		}
		switch c := p[i]; {
		case c == '"':
			return out[:n], i + 1, true
		case c != '\\':
			out[n] = c
			i, n = i+1, n+1
		case i+1 < len(p) && shortEscapes[p[i+1]] != 0:
			out[n] = shortEscapes[p[i+1]]
			i, n = i+2, n+1
		default:
			r, size := decodeEscape(p[i:])
			if size == 0 {
				d.heldLen = copy(d.held[:], p[i:])
				return out[:n], len(p), false
			}
			i, n = i+size, n+utf8.EncodeRune(out[n:], r)
		}
	}
	return out[:n], i, false
}

// resume completes the held escape with bytes from p.
func (d *stringDecoder) resume(p []byte) (piece []byte, used int, closed bool) {
	taken := copy(d.held[d.heldLen:], p)
	r, size := decodeEscape(d.held[:d.heldLen+taken])
	if size == 0 {
		d.heldLen += taken
		return nil, taken, false
	}
	piece = utf8.AppendRune(d.borrow()[:0], r)
	if size < d.heldLen { // A lone surrogate, with the start of another escape behind it.
		d.heldLen = copy(d.held[:], d.held[size:d.heldLen])
		return piece, 0, false
	}
	used, d.heldLen = size-d.heldLen, 0
	return piece, used, false
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// decodeEscape decodes the escape that p starts with. Size is 0 if more bytes
// are needed. A faulty escape or a lone surrogate gives U+FFFD.
func decodeEscape(p []byte) (r rune, size int) {
	r, size = decodeUnit(p)
	if r < 0xD800 || r >= 0xDC00 {
		return r, size
	}
	rest := p[size:]
	if len(rest) > 0 && rest[0] != '\\' {
		return utf8.RuneError, size
	}
	low, lowSize := decodeUnit(rest)
	if lowSize == 0 {
		return 0, 0
	}
	if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
		size += lowSize
	}
	return r, size
}

func decodeUnit(p []byte) (r rune, size int) {
	switch {
	case len(p) < 2:
		return 0, 0
	case shortEscapes[p[1]] != 0:
		return rune(shortEscapes[p[1]]), 2
	case p[1] != 'u':
		return utf8.RuneError, 2
	}
	for i := 2; i < 6; i++ {
		switch {
		case i == len(p):
			return 0, 0
		case p[i]-'0' <= 9:
			r = r<<4 | rune(p[i]-'0')
		case p[i]|0x20-'a' <= 5:
			r = r<<4 | rune(p[i]|0x20-'a'+10)
		default:
			return utf8.RuneError, i
		}
	}
	return r, 6
}
