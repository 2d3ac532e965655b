package spanbuild

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/genai"
)

// maxParts bounds the tool calls, and the results, that one span quotes.
const maxParts = 16

// content is the private text of one span. It is redacted only when the span is
// exported, away from the capture goroutine.
type content struct {
	system, user, reply genai.Content
	results             []genai.ToolResult
	calls               []genai.ToolCall
	finishReason        string

	definitions, arguments, result genai.Content
}

// callContent holds what is new in a request, not its history: the spans before
// it in the trace hold that.
func callContent(step *conversation.Step) *content {
	prompt, reply := &step.Call.Prompt, &step.Call.Reply
	c := &content{
		system: prompt.System, definitions: prompt.Tools, user: prompt.UserText, reply: reply.Text,
		results: slices.Clone(prompt.Results[:min(len(prompt.Results), maxParts)]),
		calls:   slices.Clone(reply.ToolCalls[:min(len(reply.ToolCalls), maxParts)]),
	}
	for i := range c.results {
		c.results[i].Call = nil
	}
	if len(reply.FinishReasons) > 0 {
		c.finishReason = reply.FinishReasons[0]
	}
	return c
}

func toolContent(tool *conversation.ToolExecution) *content {
	if tool.MCP != nil && tool.MCP.Method == "tools/list" {
		return &content{definitions: tool.Result}
	}
	if tool.Call.Name == "" {
		return nil
	}
	return &content{arguments: tool.Call.Arguments, result: tool.Result}
}

func (c *content) size() (size int) {
	if c == nil {
		return 0
	}
	for _, text := range [...]*genai.Content{&c.system, &c.user, &c.reply, &c.definitions, &c.arguments, &c.result} {
		size += partBytes + cap(text.Sample)
	}
	for i := range c.results {
		size += partBytes + cap(c.results[i].Content.Sample)
	}
	for i := range c.calls {
		size += partBytes + cap(c.calls[i].Arguments.Sample)
	}
	return size
}

const partBytes = 96

// message and part follow the JSON schemas of the conventions.
type message struct {
	Role         string `json:"role"`
	Parts        []part `json:"parts"`
	FinishReason string `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Content   string `json:"content,omitempty"`
	Arguments any    `json:"arguments,omitempty"`
	Response  string `json:"response,omitempty"`
}

func (c *content) describe(s *span, limit int) {
	s.text(keyToolDefinitions, quote(c.definitions, limit))
	s.text(keyToolArguments, quote(c.arguments, limit))
	s.text(keyToolResult, quote(c.result, limit))
	addJSON(s, keySystemPrompt, textParts(c.system, limit))

	var input []message
	for i := range c.results {
		result := part{Type: "tool_call_response", ID: c.results[i].CallID, Response: quote(c.results[i].Content, limit)}
		input = append(input, message{Role: "tool", Parts: []part{result}})
	}
	if parts := textParts(c.user, limit); parts != nil {
		input = append(input, message{Role: "user", Parts: parts})
	}
	addJSON(s, keyInputMessages, input)

	parts := textParts(c.reply, limit)
	for _, call := range c.calls {
		parts = append(parts, part{Type: "tool_call", ID: call.ID, Name: call.Name, Arguments: structured(quote(call.Arguments, limit))})
	}
	if parts != nil {
		addJSON(s, keyOutputMessages, []message{{Role: "assistant", Parts: parts, FinishReason: c.finishReason}})
	}
}

func textParts(text genai.Content, limit int) []part {
	if len(text.Sample) == 0 {
		return nil
	}
	return []part{{Type: "text", Content: quote(text, limit)}}
}

// structured keeps arguments as JSON unless the cap has cut them.
func structured(arguments string) any {
	if json.Valid([]byte(arguments)) {
		return json.RawMessage(arguments)
	}
	return arguments
}

func addJSON[T any](s *span, key attribute.Key, values []T) {
	if len(values) == 0 {
		return
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(values) == nil {
		s.text(key, strings.TrimSpace(encoded.String()))
	}
}

// quote returns the start of a text with credentials removed. It redacts before
// it cuts, so that a cut cannot hide a credential from the patterns.
func quote(text genai.Content, limit int) string {
	sample := text.Sample
	if len(sample) == 0 {
		return ""
	}
	whole := text.Size <= len(sample)
	if !whole {
		sample = sample[:min(len(sample), genai.SampleLimit/2)]
	}
	quoted := redact(strings.ToValidUTF8(string(sample), "\uFFFD"))
	if whole && len(quoted) <= limit {
		return quoted
	}
	note := fmt.Sprintf("… [cut from %d bytes]", text.Size)
	return strings.ToValidUTF8(quoted[:min(len(quoted), limit-len(note))], "") + note
}
