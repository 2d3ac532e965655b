package daemon

import (
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// memoryLimit is where the collector starts to work harder. Each stage bounds
// what it keeps, so this only has to bound the garbage.
const memoryLimit = 128 << 20

// prepareProcess fits the whole process for a daemon's life. A child inherits none of it.
func prepareProcess() error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	// Unhandled, it would end the daemon when whatever reads its log goes away.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// A core file would hold plaintext and keys.
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

// raisePriority keeps busy workloads from starving the daemon, which would make
// their handshakes wait and their data overflow the ring. Call it after starting
// any child, which would inherit it. It does nothing without CAP_SYS_NICE, or
// if the operator has chosen a priority.
func raisePriority() {
	const usual, niceness = 20, -10 // getpriority(2) returns 20 - nice.
	if priority, err := syscall.Getpriority(syscall.PRIO_PROCESS, 0); err != nil || priority != usual {
		return
	}
	for range 2 { // Again, for threads that began meanwhile.
		threads, _ := procfs.AllThreads(os.Getpid())
		for _, thread := range threads {
			_ = syscall.Setpriority(syscall.PRIO_PROCESS, thread.PID, niceness)
		}
	}
}
