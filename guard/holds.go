package guard

import (
	"time"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/workload"
)

const (
	// holdLease outlasts two missed Ticks, and bounds what a frozen daemon delays.
	holdLease = 3 * time.Second
	// everyProcess is the PID that stands for the whole scope.
	everyProcess = 0
)

// holds decides whose requests wait for a verdict. An unheld request has left
// before the guard sees it, so holds are placed ahead of need.
type holds struct {
	enforcer  Enforcer
	processes map[int]*process
	// watched workloads are held, in all their processes, until the given time.
	watched  map[workloadKey]time.Time
	allUntil time.Time
}

type process struct {
	workload *workload.Identity
	always   bool // A limit may cut any of its requests.
}

// workloadKey is the same for a process, its siblings and its successors.
type workloadKey struct{ tenant, namespace, name string }

func keyOf(w *workload.Identity) workloadKey { return workloadKey{w.Tenant, w.Namespace, w.Name} }

func newHolds(e Enforcer) holds {
	return holds{enforcer: e, processes: map[int]*process{}, watched: map[workloadKey]time.Time{}}
}

// ProcessSeen lets the guard hold the very first request of a process. Call it
// while the process waits for its handshake.
func (g *Guard) ProcessSeen(w *workload.Identity) {
	if p := g.holds.processes[w.PID]; p != nil && p.workload == w {
		return
	}
	g.checkPolicyName(w)
	p := &process{workload: w, always: g.alwaysHeld(w)}
	g.holds.processes[w.PID] = p
	g.holds.extend(p, g.opts.Now())
}

// ProcessGone stops renewing the hold on a process.
func (g *Guard) ProcessGone(pid int) { delete(g.holds.processes, pid) }

// alwaysHeld includes trusted workloads, since any request of theirs can name
// a tenant that is over budget.
func (g *Guard) alwaysHeld(w *workload.Identity) bool {
	p := g.policyFor(w, w.Tenant)
	return p.cutsUnannounced() || (p.enforced && w.TrustContext)
}

// watch holds whatever may send the conversation's next request, for one cool-down.
func (g *Guard) watch(s *subject, step *conversation.Step, now time.Time) {
	h, key, until := &g.holds, keyOf(step.Workload), now.Add(g.config.CoolDown)
	fresh := !now.Before(h.watched[key])
	h.watched[key] = until
	if fresh {
		for _, p := range h.processes {
			if keyOf(p.workload) == key {
				h.extend(p, now)
			}
		}
	}
	if s.roams {
		h.holdAll(until, now)
	}
}

// reconsiderHolds starts over from the current Config and the open breakers.
func (g *Guard) reconsiderHolds(now time.Time) {
	if g.config.NeverCut {
		clear(g.holds.watched)
		g.holds.allUntil = time.Time{}
	}
	for _, p := range g.holds.processes {
		p.always = g.alwaysHeld(p.workload)
	}
	g.holds.renew(now)
}

func (h *holds) holdAll(until, now time.Time) {
	if !now.Before(h.allUntil) {
		h.enforcer.Hold(everyProcess, now.Add(holdLease))
	}
	h.allUntil = until
}

func (h *holds) extend(p *process, now time.Time) {
	if p.always || now.Before(h.watched[keyOf(p.workload)]) {
		h.enforcer.Hold(p.workload.PID, now.Add(holdLease))
	}
}

func (h *holds) renew(now time.Time) {
	for key, until := range h.watched {
		if !now.Before(until) {
			delete(h.watched, key)
		}
	}
	for _, p := range h.processes {
		h.extend(p, now)
	}
	if now.Before(h.allUntil) {
		h.enforcer.Hold(everyProcess, now.Add(holdLease))
	}
}
