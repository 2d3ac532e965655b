package daemon

import (
	"debug/elf"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// trimAfterStart gives back what only the start needed: the garbage from loading
// the programs, and the pages of the executable that initialisation read. Those
// still in use are mapped again from the page cache.
func trimAfterStart() {
	debug.FreeOSMemory()
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer self.Close()
	for _, segment := range self.Progs {
		// A position-independent executable is not at the addresses that it names.
		if self.Type == elf.ET_EXEC && segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(segment.Vaddr), uintptr(segment.Filesz), unix.MADV_DONTNEED) // Only advice.
		}
	}
}
