// Package console prints calls and trips for a person to read.
package console

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/workload"
)

const (
	prefix = "agentopsd: "
	// maxWaitingLines and maxLineBytes bound what a stalled terminal can hold up.
	maxWaitingLines = 8192
	maxLineBytes    = 512
	// closeLimit is how long Close waits for such a terminal.
	closeLimit = 5 * time.Second
	// maxBlindSpots bounds the distinct blind spots that get a line.
	maxBlindSpots = 100
)

// Printer is a conversation.Sink and a guard.TripSink. Its methods belong to one
// goroutine and never wait for the writer.
type Printer struct {
	lines  chan string
	done   chan struct{}
	totals totals
	blind  map[string]bool
}

// New returns a Printer that writes to w until it is closed.
func New(w io.Writer) *Printer {
	p := &Printer{lines: make(chan string, maxWaitingLines), done: make(chan struct{}), blind: map[string]bool{}}
	go func() {
		defer close(p.done)
		for line := range p.lines {
			_, _ = io.WriteString(w, line) // There is nowhere else to report a failure.
		}
		_, _ = io.WriteString(w, p.totals.summary())
	}()
	return p
}

// Close prints the summary.
func (p *Printer) Close() {
	close(p.lines)
	select {
	case <-p.done:
	case <-time.After(closeLimit):
	}
}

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

func (p *Printer) print(line string) {
	select {
	case p.lines <- prefix + printable(line) + "\n":
	default:
		p.totals.skipped++
	}
}

// printable keeps captured names from moving the cursor, forging a line or
// reordering the text around them.
func printable(line string) string {
	if len(line) > maxLineBytes {
		line = line[:maxLineBytes] + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, line)
}
