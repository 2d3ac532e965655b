package probe

import (
	"errors"
	"log/slog"
	"os"

	"github.com/agentopsd/agentopsd/probe/sites"
)

// maxAttachments bounds the TLS libraries that are probed in one process.
const maxAttachments = 16

// run does an inspection's slow work. It touches nothing of the Tracer's.
func (job *inspection) run(attacher *attacher, log *slog.Logger) {
	pid := job.process.pid
	if job.admit != nil && !job.admit(pid) {
		job.excluded = true
		return
	}
	if job.libraries {
		job.probeLibraries(attacher, log)
	}
	if job.children {
		job.servers = probeServers(attacher, pid, job.knownChildren)
	}
	if job.ports || job.switchedOff != nil {
		job.sockets = job.process.tcpSockets()
	}
}

func (job *inspection) probeLibraries(attacher *attacher, log *slog.Logger) {
	pid := job.process.pid
	files, err := codeFiles(pid)
	job.noteFailure(err, log)
	for _, file := range files {
		if job.knownFiles[file.id] != nil || len(job.knownFiles)+len(job.attachments) >= maxAttachments {
			continue
		}
		placed, err := attacher.attach(pid, file, attacher.tlsPlans)
		job.noteFailure(err, log)
		if placed != nil {
			job.attachments = append(job.attachments, placed)
		}
	}
}

func (job *inspection) noteFailure(err error, log *slog.Logger) {
	var refusal *sites.UnreadableError
	switch {
	case err == nil || errors.Is(err, os.ErrNotExist): // The process or the mapping is gone.
	case errors.As(err, &refusal):
		job.refusal = refusal.Reason
	default:
		job.refusal = "attach_failed"
		log.Warn("cannot probe a process", "pid", job.process.pid, "error", err)
	}
}
