package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/genai"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/price"
	"github.com/agentopsd/agentopsd/workload"
)

const (
	gap = "  "
	// shortKey is enough of a conversation's key to tell it from its neighbours.
	shortKey = 6
)

func callLine(step *conversation.Step) string {
	call := step.Call
	fields := []string{
		call.End.Format(time.TimeOnly), step.Workload.Agent,
		fmt.Sprintf("%.*s#%d", shortKey, step.Conversation.Key, step.Number),
		strings.TrimSpace(string(call.Operation) + " " + call.Model()),
	}
	if step.Retry {
		fields = append(fields, "retry")
	}
	switch source := call.Usage.Source; source {
	case genai.Reported:
		fields = append(fields, tokens(&call.Usage.Tokens))
	case genai.Missing:
		fields = append(fields, "no usage")
	default:
		fields = append(fields, tokens(&call.Usage.Tokens)+" ("+string(source)+")")
	}
	if step.Cost.Priced {
		fields = append(fields, dollars(step.Cost.Total))
	} else if step.Cost.UnknownModel {
		fields = append(fields, "unpriced")
	}
	fields = append(fields, duration(call.Start, call.End))
	if call.Error != "" {
		fields = append(fields, "error "+call.Error)
	}
	if calls := call.Reply.ToolCalls; len(calls) > 0 {
		names := make([]string, len(calls))
		for i := range calls {
			names[i] = calls[i].Name
		}
		fields = append(fields, "-> "+strings.Join(names, ", "))
	}
	return strings.Join(fields, gap)
}

func sideLine(start, end time.Time, id *workload.Identity, what, errorType string) string {
	fields := []string{end.Format(time.TimeOnly), id.Agent, what, duration(start, end)}
	if errorType != "" {
		fields = append(fields, "error "+errorType)
	}
	return strings.Join(fields, gap)
}

func tripLine(trip *guard.Trip) string {
	action := string(trip.Action)
	if trip.WouldCut {
		action += ", would cut with --enforce"
	}
	return strings.Join([]string{
		trip.Time.Format(time.TimeOnly), trip.Workload.Agent,
		fmt.Sprintf("%.*s#%d", shortKey, trip.ConversationKey, trip.Step),
		fmt.Sprintf("BREAKER TRIP %s (%s): %s", trip.Rule, action, trip.Summary),
	}, gap)
}

func tokens(t *genai.Tokens) string {
	cached := ""
	if t.CacheRead > 0 {
		cached = fmt.Sprintf(" (%d cached)", t.CacheRead)
	}
	return fmt.Sprintf("%d in%s, %d out", t.Input, cached, t.Output)
}

// dollars shows millionths, and more where a cost would otherwise read as free.
func dollars(m price.Money) string {
	if m > 0 && m < price.Dollar/1e6 {
		return fmt.Sprintf("$%.9f", m.Dollars())
	}
	return fmt.Sprintf("$%.6f", m.Dollars())
}

func duration(start, end time.Time) string { return end.Sub(start).Round(time.Millisecond).String() }
