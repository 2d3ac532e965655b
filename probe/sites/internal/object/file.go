// Package object reads the parts of an ELF file that a search for probe sites
// needs. Unlike debug/elf it never loads a whole table, so that its memory does
// not depend on the file, which is untrusted and may change while it is read.
package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
)

const (
	maxHeaders      = 1024
	maxSectionNames = 64 << 10
	pageSize        = 4096
	cachedPages     = 8
)

// ErrFormat is returned for anything but a 64-bit little-endian ELF file.
var ErrFormat = errors.New("not a 64-bit little-endian ELF file")

var le = binary.LittleEndian

// Region is a run of bytes in the file, and their address once loaded.
type Region struct {
	Addr, Offset, Size uint64
}

// Contains reports whether addr lies in the region.
func (r Region) Contains(addr uint64) bool { return addr-r.Addr < r.Size }

// Segment is a loaded Region.
type Segment struct {
	Region
	Flags elf.ProgFlag
}

// File is an open ELF file. Reads that fail yield nothing, and Err tells why.
// It is not safe for concurrent use.
type File struct {
	Machine  elf.Machine
	Segments []Segment

	r        io.ReaderAt
	err      error
	budget   int64
	sections map[string][]Region
	dynamic  map[elf.DynTag]uint64
	pages    [cachedPages]page
	window   []byte
}

type page struct {
	offset uint64
	data   []byte
}

// Open reads the headers of an ELF file.
func Open(r io.ReaderAt) (*File, error) {
	f := &File{r: r, budget: maxBytesRead}
	var header elf.Header64
	_, err := binary.Decode(f.ReadAt(0, binary.Size(header)), le, &header)
	if f.err != nil {
		return nil, f.err
	}
	if err != nil || !bytes.HasPrefix(header.Ident[:], []byte(elf.ELFMAG+"\x02\x01")) {
		return nil, ErrFormat
	}
	f.Machine = elf.Machine(header.Machine)
	f.readSegments(&header)
	f.readSections(&header)
	return f, f.err
}

// Err returns the first error, other than the end of the file, that a read met.
func (f *File) Err() error { return f.err }

func (f *File) readSegments(header *elf.Header64) {
	const size = 56
	var dynamic Region
	for p := f.ReadAt(header.Phoff, size*min(int(header.Phnum), maxHeaders)); len(p) >= size; p = p[size:] {
		region := Region{Offset: le.Uint64(p[8:]), Addr: le.Uint64(p[16:]), Size: le.Uint64(p[32:])}
		switch elf.ProgType(le.Uint32(p)) {
		case elf.PT_LOAD:
			f.Segments = append(f.Segments, Segment{region, elf.ProgFlag(le.Uint32(p[4:]))})
		case elf.PT_DYNAMIC:
			dynamic = region
		}
	}
	f.dynamic = make(map[elf.DynTag]uint64, 32)
	for d := f.ReadAt(dynamic.Offset, int(min(dynamic.Size, 16*maxHeaders))); len(d) >= 16; d = d[16:] {
		f.dynamic[elf.DynTag(le.Uint64(d))] = le.Uint64(d[8:])
	}
}

func (f *File) readSections(header *elf.Header64) {
	const size = 64
	table := f.ReadAt(header.Shoff, size*min(int(header.Shnum), maxHeaders))
	if int(header.Shstrndx) >= len(table)/size {
		return
	}
	region := func(s []byte) Region {
		return Region{Addr: le.Uint64(s[16:]), Offset: le.Uint64(s[24:]), Size: le.Uint64(s[32:])}
	}
	nameTable := region(table[size*int(header.Shstrndx):])
	names := string(f.ReadAt(nameTable.Offset, int(min(nameTable.Size, maxSectionNames))))
	f.sections = make(map[string][]Region, len(table)/size)
	for s := table; len(s) >= size; s = s[size:] {
		if at := uint64(le.Uint32(s)); at < uint64(len(names)) && elf.SectionType(le.Uint32(s[4:])) != elf.SHT_NOBITS {
			name := untilNul(names[at:])
			f.sections[name] = append(f.sections[name], region(s))
		}
	}
}

// Sections returns the sections of a name. Tools that trim a linked program split them.
func (f *File) Sections(name string) []Region { return f.sections[name] }

// Section returns the first section of a name, or an empty Region.
func (f *File) Section(name string) Region {
	if found := f.sections[name]; len(found) > 0 {
		return found[0]
	}
	return Region{}
}

// Regions returns the segments that have all these permissions.
func (f *File) Regions(flags elf.ProgFlag) []Region {
	var regions []Region
	for _, s := range f.Segments {
		if s.Flags&flags == flags {
			regions = append(regions, s.Region)
		}
	}
	return regions
}

// From returns what the file holds from addr to the end of its segment.
func (f *File) From(addr uint64) Segment {
	for _, s := range f.Segments {
		if s.Contains(addr) {
			skip := addr - s.Addr
			return Segment{Region{addr, s.Offset + skip, s.Size - skip}, s.Flags}
		}
	}
	return Segment{}
}
