package probe

import (
	"os"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/agentopsd/agentopsd/probe/scope"
)

func procPath(pid int, name string) string {
	return "/proc/" + strconv.Itoa(pid) + "/" + name
}

// reusedSince reports whether a PID from a record now names a younger process,
// which may be out of scope. That takes a daemon that has been stopped.
func reusedSince(pid int, recorded, now uint64) bool {
	const clockTick = 10 * time.Millisecond
	if now < recorded+uint64(time.Second) {
		return false
	}
	stat, err := statOf(pid)
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // Cannot fail for this clock.
	return err != nil || uint64(uptime.Nano())-stat.Starttime*uint64(clockTick) < now-recorded
}

func statOf(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

// programOf identifies a process's latest exec: its auxiliary vector changes
// with each one, and is inherited by a fork.
func programOf(pid int) string {
	vector, _ := os.ReadFile(procPath(pid, "auxv"))
	return string(vector)
}

// descriptorTarget is what a process's descriptor refers to, such as "pipe:[7]".
func descriptorTarget(pid, fd int) string {
	target, _ := os.Readlink(procPath(pid, "fd/"+strconv.Itoa(fd)))
	return target
}

// numberedEntries lists a directory of /proc; it is empty once the process is gone.
func numberedEntries(dir string) []int {
	entries, _ := os.ReadDir(dir)
	numbers := make([]int, 0, len(entries))
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func childrenOf(pid int) []int {
	var children []int
	for _, thread := range numberedEntries(procPath(pid, "task")) {
		children = append(children, scope.ReadPIDs(procPath(pid, "task/"+strconv.Itoa(thread)+"/children"))...)
	}
	return children
}
