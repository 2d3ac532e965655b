package flow

import (
	"bytes"
	"encoding/binary"
)

// referencesAMD64 looks for "mov r32, target" and "lea r64, [rip+target]".
func referencesAMD64(text []byte, addr, target uint64, yield func(uint64) bool) {
	absolute := binary.LittleEndian.AppendUint32(nil, uint32(target))
	for i := 2; i < len(text); i++ {
		skip := bytes.Index(text[i:], absolute)
		if skip < 0 {
			break
		}
		if i += skip; text[i-1]&0xf8 == 0xb8 && !yield(addr+uint64(i-1)) {
			return
		}
	}
	const lea = 0x8d
	for i := 1; i+6 <= len(text); i++ {
		skip := bytes.IndexByte(text[i:len(text)-5], lea)
		if skip < 0 {
			break
		}
		i += skip
		if binary.LittleEndian.Uint32(text[i+2:]) == uint32(target-addr-uint64(i+6)) && !yield(addr+uint64(i-1)) {
			return
		}
	}
}

// referencesARM64 looks for an ADD of the target's low bits soon after an ADRP of its page.
func referencesARM64(text []byte, addr, target uint64, yield func(uint64) bool) {
	const reach = 8 * 4
	at := func(i int) word { return word(binary.LittleEndian.Uint32(text[i:])) }
	add := 0x91000000 | word(target&0xfff)<<10
	for i := 0; i+4 <= len(text); i += 4 {
		if !at(i).is(0xfffffc00, add) {
			continue
		}
		for j := i - 4; j >= max(0, i-reach); j -= 4 {
			if w := at(j); w.is(0x9f000000, 0x90000000) && w.page(addr+uint64(j)) == target&^0xfff {
				if !yield(addr + uint64(i)) {
					return
				}
				break
			}
		}
	}
}
