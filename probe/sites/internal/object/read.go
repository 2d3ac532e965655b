package object

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"iter"
	"math"
	"strings"
)

const (
	// maxBytesRead bounds the time that one file can take.
	maxBytesRead = 1 << 30
	windowSize   = 128 << 10
	maxName      = 512
)

// ErrTooLarge is what Err returns once a gibibyte has been read.
var ErrTooLarge = errors.New("ELF file needs more than 1 GiB of reading")

// charge counts a read or a match against the budget, as a page at least, and
// reports whether reading may go on.
func (f *File) charge(n int) bool {
	if f.budget -= int64(max(n, pageSize)); f.budget < 0 && f.err == nil {
		f.err = ErrTooLarge
	}
	return f.err == nil
}

func (f *File) fill(p []byte, offset uint64) []byte {
	if !f.charge(len(p)) || offset > math.MaxInt64/2 {
		return nil
	}
	n, err := f.r.ReadAt(p, int64(offset))
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return p[:n]
}

// ReadAt returns up to n bytes at a file offset. They must not be modified.
func (f *File) ReadAt(offset uint64, n int) []byte {
	skip := int(offset % pageSize)
	if skip+n > pageSize {
		return f.fill(make([]byte, n), offset)
	}
	start := offset - uint64(skip)
	p := &f.pages[start/pageSize%cachedPages]
	if p.data == nil || p.offset != start {
		*p = page{start, f.fill(make([]byte, pageSize), start)}
	}
	return p.data[min(skip, len(p.data)):min(skip+n, len(p.data))]
}

// Read returns up to n bytes at an address.
func (f *File) Read(addr uint64, n int) []byte {
	s := f.From(addr)
	return f.ReadAt(s.Offset, int(min(s.Size, uint64(n))))
}

// Code is Read for executable segments only.
func (f *File) Code(addr uint64, n int) []byte {
	if f.From(addr).Flags&elf.PF_X == 0 {
		return nil
	}
	return f.Read(addr, n)
}

// Uint32 returns the number at an address, or zero.
func (f *File) Uint32(addr uint64) uint32 {
	if p := f.Read(addr, 4); len(p) == 4 {
		return le.Uint32(p)
	}
	return 0
}

// Uint64 returns the number at an address, or zero.
func (f *File) Uint64(addr uint64) uint64 {
	if p := f.Read(addr, 8); len(p) == 8 {
		return le.Uint64(p)
	}
	return 0
}

// String returns the NUL-terminated string at an address, cut at 512 bytes.
func (f *File) String(addr uint64) string { return untilNul(string(f.Read(addr, maxName))) }

func untilNul(s string) string {
	s, _, _ = strings.Cut(s, "\x00")
	return s
}

// Windows yields a region piece by piece, each with its position in the region.
// A piece repeats the last overlap bytes of the one before, and is valid until
// the next is read.
func (f *File) Windows(r Region, overlap int) iter.Seq2[uint64, []byte] {
	return f.windows(r, windowSize, overlap)
}

func (f *File) windows(r Region, size, overlap int) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		size := int(min(r.Size, uint64(size)))
		// The buffer is taken, not shared, so that scans can nest.
		buffer := f.window
		if f.window = nil; len(buffer) < size {
			buffer = make([]byte, size)
		}
		defer func() { f.window = buffer }()
		for at := uint64(0); at < r.Size; at += uint64(size - overlap) {
			p := f.fill(buffer[:min(uint64(size), r.Size-at)], r.Offset+at)
			if !yield(at, p) || len(p) < size || at+uint64(size) == r.Size {
				return
			}
		}
	}
}

// Records yields a region as records of one size.
func (f *File) Records(r Region, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, p := range f.windows(r, windowSize/size*size, 0) {
			for ; len(p) >= size; p = p[size:] {
				if !yield(p[:size]) {
					return
				}
			}
		}
	}
}

// Search yields, in one pass, the position in the region and the index of each
// occurrence of the given texts.
func (f *File) Search(r Region, texts ...string) iter.Seq2[uint64, int] {
	overlap := 0
	for _, text := range texts {
		overlap = max(overlap, len(text)-1)
	}
	return func(yield func(uint64, int) bool) {
		for start, window := range f.Windows(r, overlap) {
			for which, text := range texts {
				needle, at := []byte(text), 0
				if start > 0 {
					at = min(overlap-len(text)+1, len(window))
				}
				for ; ; at++ {
					i := bytes.Index(window[at:], needle)
					if i < 0 {
						break
					}
					if at += i; !f.charge(0) || !yield(start+uint64(at), which) {
						return
					}
				}
			}
		}
	}
}
