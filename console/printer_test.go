package console

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/genai"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/price"
	"github.com/agentopsd/agentopsd/workload"
)

var (
	noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	bot  = &workload.Identity{Name: "bot", Agent: "bot"}
	chat = &conversation.Conversation{Key: "0123456789abcdef"}
)

func step(model string) *conversation.Step {
	return &conversation.Step{
		Conversation: chat, Workload: bot, Number: 2, Cost: price.Cost{Priced: true, Total: 1_250_000},
		Call: &genai.Call{
			Operation: genai.Chat, Start: noon, End: noon.Add(1234567 * time.Microsecond), Prompt: genai.Prompt{Model: model},
			Usage: genai.Usage{Tokens: genai.Tokens{Input: 100, CacheRead: 60, Output: 10}, Source: genai.Reported},
		},
	}
}

func printed(feed func(*Printer)) string {
	var out strings.Builder
	p := New(&out)
	feed(p)
	p.Close()
	return out.String()
}

func TestLinesAndSummary(t *testing.T) {
	asking, guessed, refused := step("gpt-4o"), step("homemade"), step("gpt-4o")
	asking.Call.Reply.ToolCalls = []genai.ToolCall{{Name: "search"}, {Name: "read"}}
	guessed.Cost, guessed.Call.Usage.Source = price.Cost{UnknownModel: true}, genai.Estimated
	refused.Retry, refused.Cost, refused.Call.Error, refused.Call.Usage = true, price.Cost{}, "429", genai.Usage{Source: genai.Missing}

	assert.Equal(t, `agentopsd: 12:00:01  bot  012345#2  chat gpt-4o  100 in (60 cached), 10 out  $0.001250  1.235s  -> search, read
agentopsd: 12:00:00  bot  tool read  0s  error tool_error
agentopsd: 12:00:01  bot  012345#2  chat homemade  100 in (60 cached), 10 out (estimated)  unpriced  1.235s
agentopsd: 12:00:01  bot  012345#2  chat gpt-4o  retry  no usage  1.235s  error 429
agentopsd: 12:00:00  bot  012345#4  BREAKER TRIP cycle (alert, would cut with --enforce): It loops.
agentopsd: BLIND SPOT bot called api.openai.com, which cannot be read (no_tls_library)
agentopsd: total: 3 calls; tokens 200 in (120 cached), 20 out; $0.001250; 1 conversation; 2 tool calls; 1 breaker trip; `+
		`1 call failed; 1 call unpriced; 1 call estimated or partial; 2 connections not readable
`, printed(func(p *Printer) {
		p.StepEnded(asking)
		p.ToolEnded(&conversation.ToolExecution{Workload: bot, Asked: true, Call: genai.ToolCall{Name: "search"}})
		p.ToolEnded(&conversation.ToolExecution{Workload: bot, Asked: true, Call: genai.ToolCall{Name: "read"}, Start: noon, End: noon, Error: "tool_error"})
		p.StepEnded(guessed)
		p.StepEnded(refused)
		p.Tripped(&guard.Trip{Time: noon, Workload: bot, ConversationKey: chat.Key, Step: 4, Rule: "cycle", Action: guard.Alert, WouldCut: true, Summary: "It loops."})
		p.Blind(bot, "api.openai.com", "no_tls_library")
		p.Blind(bot, "api.openai.com", "no_tls_library")
		p.ConversationEnded(chat)
	}))
}

func TestNothingSeen(t *testing.T) {
	assert.Equal(t, "agentopsd: total: no model calls were seen\n", printed(func(*Printer) {}))
}

func TestTinyCostIsNotShownAsFree(t *testing.T) { assert.Equal(t, "$0.000000020", dollars(20)) }

func TestCapturedNamesCannotControlTheTerminal(t *testing.T) {
	out := printed(func(p *Printer) { p.StepEnded(step("a\x1b[2J\r\nforged\u009b\u202e\xff" + strings.Repeat("x", 1000))) })
	line, _, _ := strings.Cut(out, "\n")
	assert.Equal(t, 2, strings.Count(out, "\n"))
	assert.Contains(t, line, "a�[2J��forged���xx")
	assert.Less(t, len(line), 2*maxLineBytes)
}

func TestStalledWriterBlocksNothing(t *testing.T) {
	reader, writer := io.Pipe()
	p := New(writer)
	const calls = 20_000
	for range calls {
		p.StepEnded(step("gpt-4o"))
	}
	go func() {
		p.Close()
		_ = writer.Close()
	}()
	out, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, calls+1, strings.Count(string(out), "\n")+p.totals.skipped)
	assert.Contains(t, string(out), "lines not printed")
}
