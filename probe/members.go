package probe

import (
	"slices"
	"time"

	"github.com/agentopsd/agentopsd/probe/scope"
)

// An agent starts its MCP servers before it dials anything, and no cgroup hook
// sees an exec. So a small scope's own process list is polled: quickly after a
// process has come, then ever more slowly.
const (
	memberPollInterval = 40 * time.Millisecond
	memberPollBackoff  = 8 // The interval is the time since the last change over this.
	memberSettleTime   = 2 * time.Second
	maxPolledMembers   = 128
)

type members struct {
	known   []int
	changed uint64
}

func (t *Tracer) watchMembers() {
	pids := scope.DirectMembers(t.options.Cgroup)
	if len(pids) > maxPolledMembers {
		t.after(time.Minute, t.watchMembers)
		return
	}
	previous := t.members.known
	t.members.known = pids
	for _, pid := range pids {
		if !slices.Contains(previous, pid) {
			t.members.changed = t.now
			t.considerServer(pid, memberPollInterval)
		}
	}
	calm := time.Duration(t.now - t.members.changed)
	t.after(min(max(memberPollInterval, calm/memberPollBackoff), tickInterval), t.watchMembers)
}

// considerServer has the parent of a new process inspected, if it is in scope
// and has given the process pipes. The process may not have run its program or
// loaded libc yet, so it is looked at again after the delay, and after doubles.
func (t *Tracer) considerServer(pid int, delay time.Duration) {
	stat, err := statOf(pid)
	if err != nil || !slices.Contains(t.members.known, stat.PPID) {
		return
	}
	if delay < memberSettleTime {
		t.after(delay, func() { t.considerServer(pid, 2*delay) })
	}
	program := programOf(pid)
	if c := t.children[pid]; c != nil && c.program == program || program == programOf(stat.PPID) || !hasOwnPipes(pid, standardFiles(stat.PPID)) {
		return
	}
	client := stat.PPID
	if launcher := t.children[client]; launcher != nil {
		client = launcher.parent.pid
	}
	if p := t.processOf(client, 0); p != nil {
		p.hasPipes = true
		t.inspect(p)
	}
}
