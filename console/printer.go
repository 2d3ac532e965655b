// Package console prints calls and trips for a person to read.
package console

import (
	"fmt"
	"io"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/internal/inert"
	"github.com/agentopsd/agentopsd/internal/linequeue"
	"github.com/agentopsd/agentopsd/workload"
)

const (
	prefix       = "agentopsd: "
	maxLineBytes = 512
	// maxBlindSpots bounds the distinct blind spots that get a line.
	maxBlindSpots = 100
)

// Printer is a conversation.Sink and a guard.TripSink. Its methods belong to one
// goroutine and never wait for the writer.
type Printer struct {
	out    *linequeue.Writer
	totals totals
	blind  map[string]bool
}

// New returns a Printer that writes to w until it is closed.
func New(w io.Writer) *Printer {
	p := &Printer{blind: map[string]bool{}}
	p.out = linequeue.New(w, func() { p.totals.skipped++ })
	return p
}

// Close prints the summary.
func (p *Printer) Close() { p.out.Drain(p.totals.summary()) }

// StepEnded prints a line for a model call.
func (p *Printer) StepEnded(step *conversation.Step) {
	p.totals.add(step)
	p.print(callLine(step))
}

// ToolEnded prints a line for a tool that failed and for an MCP tool call that
// no model asked for. The others show in the line of the call that asked.
func (p *Printer) ToolEnded(tool *conversation.ToolExecution) {
	if tool.Call.Name == "" {
		return
	}
	p.totals.tools++
	if tool.Error != "" || !tool.Asked {
		p.print(sideLine(tool.Start, tool.End, tool.Workload, "tool "+tool.Call.Name, tool.Error))
	}
}

// RetrievalEnded prints a line for a vector query.
func (p *Printer) RetrievalEnded(r *conversation.Retrieval) {
	q := r.Query
	p.print(sideLine(q.Start, q.End, r.Workload, "retrieval "+q.System+" "+q.Collection, q.Error))
}

// StepStarted implements conversation.Sink.
func (p *Printer) StepStarted(*conversation.Step) {}

// ConversationEnded implements conversation.Sink.
func (p *Printer) ConversationEnded(c *conversation.Conversation) {
	if !c.Standalone {
		p.totals.conversations++
	}
}

// Tripped prints a line for a breaker's trip.
func (p *Printer) Tripped(trip *guard.Trip) {
	p.totals.trips++
	p.print(tripLine(trip))
}

// Blind prints a line, once, for a provider connection that could not be read.
func (p *Printer) Blind(id *workload.Identity, host, reason string) {
	p.totals.blind++
	line := fmt.Sprintf("BLIND SPOT %s called %s, which cannot be read (%s)", id.Name, host, reason)
	if !p.blind[line] && len(p.blind) < maxBlindSpots {
		p.blind[line] = true
		p.print(line)
	}
}

func (p *Printer) print(line string) { fmt.Fprintln(p.out, prefix+inert.Clip(line, maxLineBytes)) }
