package daemon

import (
	"runtime/debug"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// trimAfterStart gives back what only the start needed: the garbage from loading
// the programs, and the pages of initialisation code. Code that is still in use
// is mapped again from the page cache.
func trimAfterStart() {
	debug.FreeOSMemory()
	self, err := procfs.Self()
	if err != nil {
		return
	}
	mappings, _ := self.ProcMaps()
	for _, m := range mappings {
		if m.Perms.Execute && !m.Perms.Write && m.Inode != 0 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED) // Only advice.
		}
	}
}
