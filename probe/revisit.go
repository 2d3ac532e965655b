package probe

import (
	"time"

	"github.com/agentopsd/agentopsd/bpf"
)

const (
	// A connection that was switched off may yet carry a model call.
	revisitPeriod  = 30 * time.Second
	maxSwitchedOff = 1024 // For each process.
)

func (t *Tracer) revisitLater(s *socket, stream bpf.CaptureStreamKey) {
	p := s.process
	if s.inbound || len(p.switchedOff) >= maxSwitchedOff {
		return
	}
	if p.switchedOff == nil {
		p.switchedOff = map[uint64]*socket{}
		t.after(revisitPeriod, func() { t.revisit(p) })
	}
	s.mutedStream, p.switchedOff[s.cookie] = stream, s
}

// revisit has an inspection list the process's sockets.
func (t *Tracer) revisit(p *process) {
	if p.revisitDue = true; !p.gone {
		t.inspect(p)
	}
}

// switchOnAgain adopts those of the switched-off sockets that are still open.
func (t *Tracer) switchOnAgain(p *process, switchedOff map[uint64]*socket, open []tcpSocket) {
	for _, found := range open {
		if s := switchedOff[found.cookie]; s != nil {
			remove(t.kernel.Streams, s.mutedStream)
			s.dismissed = false
			t.adoptSocket(p, found).plain = s.plain
		}
	}
}
