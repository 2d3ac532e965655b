package sites

import (
	"encoding/binary"
	"errors"
	"sort"

	"github.com/agentopsd/agentopsd/probe/sites/internal/object"
)

// The layout of the runtime's pcHeader and moduledata, the same since Go 1.20.
const (
	goTableMagic = "\xf1\xff\xff\xff\x00\x00"

	headerCount     = 8
	headerText      = 24
	headerNames     = 32
	headerNamesEnd  = 40
	headerFunctions = 64
	moduleText      = 176
)

const maxGoCandidates = 1024

var errGoTable = errors.New("no function table of Go 1.20 or later")

// goTable is the runtime's table of functions, which stripping leaves in place.
type goTable struct {
	file *object.File
	text uint64
	// index holds a pair of offsets for each function, in the order of their
	// addresses: of its code from text, and of its record from index.
	index, names, records object.Region
}

func (b *executable) isGo() bool {
	return b.Section(".go.buildinfo").Size > 0 || b.Section(".gopclntab").Size > 0
}

func (b *executable) goTable() (*goTable, error) {
	// An external linker merges the table of a PIE into .data.rel.ro.
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"} {
		section := b.Section(name)
		for at := range b.Search(section, goTableMagic) {
			if table := b.goTableAt(section.Addr + at); table != nil {
				return table, nil
			}
		}
	}
	return nil, errGoTable
}

func (b *executable) goTableAt(header uint64) *goTable {
	part := func(field, size uint64) object.Region {
		region := b.From(header + b.Uint64(header+field)).Region
		region.Size = min(region.Size, size)
		return region
	}
	t := &goTable{file: b.File}
	t.names = part(headerNames, b.Uint64(header+headerNamesEnd)-b.Uint64(header+headerNames))
	t.index = part(headerFunctions, 8*b.Uint64(header+headerCount))
	if b.Uint32(header+4)>>24 != 8 || t.names.Size == 0 || t.index.Size == 0 {
		return nil
	}
	lastRecord := uint64(b.Uint32(t.index.Addr + t.index.Size - 4))
	t.records = part(headerFunctions, lastRecord+8)
	if module := b.Section(".go.module"); module.Size > 0 { // Since Go 1.26.
		t.text = b.Pointer(module.Addr + moduleText)
	} else {
		t.text = b.Pointer(header + headerText)
	}
	return t
}

// lookup returns the functions of the given names that the program has. Where
// an ABI wrapper bears the same name, it returns the function itself, which
// the linker places first.
func (t *goTable) lookup(names ...string) symbolTable {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = name + "\x00"
	}
	// A record begins with the offsets of its code and of its name.
	var keys, keyNames []string
	for at, which := range t.file.Search(t.names, texts...) {
		if t.file.String(t.names.Addr+at-1) == "" && len(keys) < 2*len(names) {
			keys, keyNames = append(keys, string(binary.LittleEndian.AppendUint32(nil, uint32(at)))), append(keyNames, names[which])
		}
	}
	var symbols symbolTable
	candidates := 0
	for at, which := range t.file.Search(t.records, keys...) {
		name := keyNames[which]
		if symbol, ok := t.function(at - 4); ok && symbols.named(name).Addr == 0 {
			symbol.Name = name
			symbols = append(symbols, symbol)
		}
		if candidates++; len(symbols) == len(keys) || candidates == maxGoCandidates {
			break
		}
	}
	return symbols
}

// function returns the function whose record is at an offset, if the index agrees that one is.
func (t *goTable) function(record uint64) (object.Symbol, bool) {
	field := func(i int, offset uint64) uint64 { return uint64(t.file.Uint32(t.index.Addr + 8*uint64(i) + offset)) }
	i := sort.Search(int(t.index.Size/8), func(i int) bool { return field(i, 4) >= record })
	return object.Symbol{Addr: t.text + field(i, 0), Size: field(i+1, 0) - field(i, 0)}, field(i, 4) == record
}
