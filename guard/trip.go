// Package guard judges conversations: loops, budgets and breaker state.
package guard

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/agentopsd/agentopsd/price"
	"github.com/agentopsd/agentopsd/workload"
)

// Action is what a trip did.
type Action string

// The values of agentops.breaker.action.
const (
	Alert Action = "alert"
	Cut   Action = "cut"
)

// Trip is a rule firing. It holds no captured text but tool names, is
// immutable, and may be shared between goroutines.
type Trip struct {
	Time      time.Time
	Rule      string
	Action    Action
	WouldCut  bool   // The cut level was reached without enforcement.
	ErrorType string // REASONING_DEADLOCK for loops.
	Summary   string // One sentence that explains the trip.
	// Scope and Target say what broke the rule. Target is its Breaker.ID.
	Scope  Scope
	Target string

	Workload        *workload.Identity
	Tenant          string
	ConversationKey string
	TraceID         trace.TraceID
	SpanID          trace.SpanID // Of the breaker_trip span.
	Parent          trace.SpanID // The conversation's span.

	Tools   []string // The cycle, in order.
	Repeats int
	// FirstStep and Step are the step numbers at which the loop began and tripped.
	FirstStep, Step int
	Spend           price.Money // The conversation's, so far.
}

// TripSink receives trips on the capture goroutine and must not block.
type TripSink interface {
	Tripped(*Trip)
}

// Enforcer is how the guard acts. It is called on the capture goroutine.
type Enforcer interface {
	// Hold makes each model request of the process wait, until the given time,
	// for StepStarted to return. A request that is not cut by then is released.
	// A later call replaces the time. PID 0 stands for every process in scope.
	Hold(pid int, until time.Time)
	// Cut aborts a connection and discards what it has not sent. It fails if
	// the connection's socket is not proved.
	Cut(connection uint64) error
}
