package sites

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agentopsd/agentopsd/probe/sites/internal/object"
)

// symbolTable holds the functions of interest that a file defines, by name.
type symbolTable map[string]object.Symbol

// symbols looks for each library by its first name, and only then for the rest.
// It scans the full symbol table only if the file exports no TLS library.
func (b *executable) symbols() symbolTable {
	table := symbolTable{}
	for _, names := range [][]string{openSSLNames, gnuTLSNames} {
		for i, name := range names {
			if symbol, ok := b.Exported(name); ok {
				table[name] = symbol
			} else if i == 0 {
				break
			}
		}
	}
	if len(table) > 0 {
		return table
	}
	add := func(texts ...string) {
		for _, symbol := range b.Containing(texts...) {
			table[symbol.Name] = symbol
		}
	}
	add(openSSLNames[0], gnuTLSNames[0], rustlsNames[0])
	for _, names := range [][]string{openSSLNames, gnuTLSNames, rustlsNames} {
		if len(table.containing(names[0])) > 0 {
			add(names[1:]...)
		}
	}
	return table
}

// containing returns the functions whose names contain one of the texts, by address.
func (t symbolTable) containing(texts ...string) []object.Symbol {
	found := slices.DeleteFunc(slices.Collect(maps.Values(t)), func(s object.Symbol) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(s.Name, text) })
	})
	slices.SortFunc(found, func(a, b object.Symbol) int { return cmp.Compare(a.Addr, b.Addr) })
	return slices.CompactFunc(found, func(a, b object.Symbol) bool { return a.Addr == b.Addr })
}
