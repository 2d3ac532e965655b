package alert

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/zeebo/xxh3"

	"github.com/agentopsd/agentopsd/guard"
)

const (
	webhook      = "webhook"
	slack        = "slack"
	pagerDuty    = "pagerduty"
	alertmanager = "alertmanager"

	pagerDutyURL     = "https://events.pagerduty.com/v2/enqueue"
	alertmanagerPath = "/api/v2/alerts"
	// firesFor is how long Alertmanager shows a trip, which has no end of its own.
	firesFor = 15 * time.Minute
)

type object = map[string]any

// formats give the JSON body for each type of receiver.
var formats = map[string]func(e *event, token string) any{
	webhook:      func(e *event, _ string) any { return e },
	slack:        slackMessage,
	pagerDuty:    pagerDutyEvent,
	alertmanager: alertmanagerAlerts,
}

// event is a trip as receivers see it, and the body of a webhook.
type event struct {
	ID        string    `json:"id"` // The same in each attempt at delivery.
	DedupKey  string    `json:"dedup_key"`
	Time      time.Time `json:"time"`
	Rule      string    `json:"rule"`
	Action    string    `json:"action"`
	WouldCut  bool      `json:"would_cut"`
	ErrorType string    `json:"error_type"`
	Summary   string    `json:"summary"`
	Scope     string    `json:"scope"`
	Breaker   string    `json:"breaker"`

	Tenant    string `json:"tenant"`
	Workload  string `json:"workload"`
	Agent     string `json:"agent"`
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Node      string `json:"node"`

	Conversation string   `json:"conversation"`
	TraceID      string   `json:"trace_id"`
	Tools        []string `json:"tools"`
	Repeats      int      `json:"repeats"`
	Step         int      `json:"step"`
	SpendUSD     float64  `json:"spend_usd"`
	// Suppressed counts the like trips that were not sent since the last one that was.
	Suppressed int `json:"suppressed"`
}

func newEvent(t *guard.Trip, host string) *event {
	w := t.Workload
	e := &event{
		ID: t.SpanID.String(), Time: t.Time.UTC(), Rule: t.Rule, Action: string(t.Action), WouldCut: t.WouldCut,
		ErrorType: t.ErrorType, Summary: printable(t.Summary, 700), Scope: string(t.Scope), Breaker: name(t.Target),
		Tenant: name(t.Tenant), Workload: name(w.Name), Agent: name(w.Agent), Namespace: w.Namespace, Pod: w.Pod, Node: w.Node,
		Conversation: t.ConversationKey, TraceID: t.TraceID.String(), Tools: make([]string, len(t.Tools)),
		Repeats: t.Repeats, Step: t.Step, SpendUSD: t.Spend.Dollars(),
	}
	if e.Node == "" {
		e.Node = host
	}
	for i, tool := range t.Tools {
		e.Tools[i] = name(tool)
	}
	about := []string{e.Tenant, e.Namespace, e.Workload}
	if t.Scope == guard.ScopeTenant || t.Scope == guard.ScopeClass {
		about = []string{e.Breaker}
	}
	e.DedupKey = fmt.Sprintf("agentopsd-%s-%s-%016x", e.Rule, e.level(), xxh3.HashString(strings.Join(about, "\x00")))
	return e
}

func name(s string) string { return printable(s, 100) }

// printable shortens captured text and takes out what could break a line or
// change the direction of writing.
func printable(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
	if len(s) > limit {
		s = strings.ToValidUTF8(s[:limit], "") + "…"
	}
	return s
}

func (e *event) level() string {
	if e.WouldCut {
		return "would_cut"
	}
	return e.Action
}

func (e *event) atCutLevel() bool { return e.WouldCut || e.Action == string(guard.Cut) }

func (e *event) severity() string {
	if e.atCutLevel() {
		return "critical"
	}
	return "warning"
}

// details are the facts that a person needs, in reading order.
func (e *event) details() [][2]string {
	d := [][2]string{{"tenant", e.Tenant}, {"workload", e.Workload}, {"node", e.Node}}
	if e.Pod != "" {
		d = append(d, [2]string{"pod", e.Namespace + "/" + e.Pod})
	}
	if e.Repeats > 0 {
		d = append(d, [2]string{"tools", printable(strings.Join(e.Tools, ", "), 1000)}, [2]string{"repeats", strconv.Itoa(e.Repeats)})
	}
	if e.Suppressed > 0 {
		d = append(d, [2]string{"suppressed", strconv.Itoa(e.Suppressed)})
	}
	return append(d, [2]string{"spend_usd", fmt.Sprintf("%.4f", e.SpendUSD)},
		[2]string{"conversation", e.Conversation}, [2]string{"trace_id", e.TraceID})
}

// slackEscaper disarms Slack's mentions and links, which all start with "<".
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackMessage puts captured text in plain_text objects only. The top-level
// text, which Slack does parse, holds none.
func slackMessage(e *event, _ string) any {
	plain := func(s string) object {
		return object{"type": "plain_text", "text": printable(slackEscaper.Replace(s), 1900), "emoji": false}
	}
	var fields []object
	for _, d := range e.details() {
		fields = append(fields, plain(d[0]+": "+d[1]))
	}
	title := fmt.Sprintf("agentopsd: %s (%s)", e.Rule, e.level())
	return object{"text": title, "unfurl_links": false, "blocks": []object{
		{"type": "header", "text": plain(title)},
		{"type": "section", "text": plain(e.Summary), "fields": fields},
	}}
}

func pagerDutyEvent(e *event, routingKey string) any {
	return object{"routing_key": routingKey, "event_action": "trigger", "dedup_key": e.DedupKey, "payload": object{
		"summary": e.Tenant + "/" + e.Workload + ": " + e.Summary, "source": e.Node, "severity": e.severity(),
		"timestamp": e.Time, "component": e.Workload, "group": e.Tenant, "class": e.Rule, "custom_details": e,
	}}
}

// alertmanagerAlerts keeps tool names out of the labels, which route and group.
// Alertmanager's templates pass annotations on to chat services as they are.
func alertmanagerAlerts(e *event, _ string) any {
	labels := object{
		"alertname": "AgentBreakerTrip", "severity": e.severity(), "rule": e.Rule, "action": e.level(),
		"tenant_id": e.Tenant, "workload": e.Workload, "node": e.Node,
	}
	if e.Namespace != "" {
		labels["namespace"] = e.Namespace
	}
	annotations := object{"summary": slackEscaper.Replace(e.Summary)}
	for _, d := range e.details() {
		annotations[d[0]] = slackEscaper.Replace(d[1])
	}
	return []object{{"labels": labels, "annotations": annotations, "startsAt": e.Time, "endsAt": time.Now().Add(firesFor).UTC()}}
}
