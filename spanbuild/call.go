package spanbuild

import (
	"unsafe"

	"go.opentelemetry.io/otel/trace"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/genai"
	"github.com/agentopsd/agentopsd/price"
)

// callDetail describes one attempt at a model call.
type callDetail struct {
	operation                genai.Operation
	provider, host           string
	requestModel, replyModel string
	replyID                  string
	port, status             int
	step, attempt            int
	stream, retry, gap       bool
	firstChunk               float64 // Seconds; zero if nothing was streamed.

	maxTokens, seed   *int64
	temperature, topP *float64

	finishReasons, toolCalls, providerTools []string

	usage genai.Usage
	cost  price.Cost
}

func newCallDetail(step *conversation.Step) *callDetail {
	call := step.Call
	prompt, reply := &call.Prompt, &call.Reply
	d := &callDetail{
		operation: call.Operation, provider: call.Provider, host: call.Host, port: call.Port, status: call.Status,
		requestModel: prompt.Model, replyModel: reply.Model, replyID: reply.ID,
		step: step.Number, attempt: call.Context.Attempt,
		stream: prompt.Stream, retry: step.Retry, gap: call.Gap,
		maxTokens: clone(prompt.MaxTokens), seed: clone(prompt.Seed),
		temperature: clone(prompt.Temperature), topP: clone(prompt.TopP),
		finishReasons: reply.FinishReasons, providerTools: reply.ProviderTools,
		usage: call.Usage, cost: step.Cost,
	}
	if !call.FirstChunk.IsZero() {
		d.firstChunk = call.FirstChunk.Sub(call.Start).Seconds()
	}
	for i := range reply.ToolCalls {
		d.toolCalls = append(d.toolCalls, reply.ToolCalls[i].Name)
	}
	return d
}

// clone keeps a queued span from holding on to whatever p points into.
func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func (d *callDetail) size() int {
	return int(unsafe.Sizeof(*d)) + sizeOf(d.host, d.requestModel, d.replyModel, d.replyID) +
		sizeOf(d.finishReasons...) + sizeOf(d.toolCalls...) + sizeOf(d.providerTools...)
}

func sizeOf(texts ...string) (size int) {
	for _, text := range texts {
		size += int(unsafe.Sizeof(text)) + len(text)
	}
	return size
}

func (d *callDetail) describe(s *span) {
	model := d.requestModel
	if model == "" {
		model = d.replyModel
	}
	s.title(trace.SpanKindClient, string(d.operation), model)
	s.text(keyOperation, string(d.operation))
	s.provider(d.provider)
	s.server(d.host, d.port)
	s.count(keyStep, int64(d.step))
	s.flag(keyRetry, d.retry)
	s.count(keyResendCount, int64(d.attempt))
	s.flag(keyCaptureGap, d.gap)
	d.describeRequest(s)

	s.count(keyHTTPStatus, int64(d.status))
	s.text(keyResponseModel, d.replyModel)
	s.text(keyResponseID, d.replyID)
	s.list(keyFinishReasons, d.finishReasons)
	s.list(keyToolCalls, d.toolCalls)
	s.list(keyProviderTools, d.providerTools)
	if d.firstChunk > 0 {
		s.add(keyFirstChunk.Float64(d.firstChunk))
	}

	s.text(keyUsageSource, string(d.usage.Source))
	if d.usage.Source != genai.Missing {
		s.tokens(&d.usage.Tokens, d.operation != genai.Embeddings)
	}
	s.count(keyWebSearches, d.usage.WebSearches)
	if d.cost.Priced {
		s.add(keyCost.Float64(d.cost.Total.Dollars()))
	}
}

func (d *callDetail) describeRequest(s *span) {
	s.text(keyRequestModel, d.requestModel)
	s.flag(keyStream, d.stream)
	if d.maxTokens != nil {
		s.add(keyMaxTokens.Int64(*d.maxTokens))
	}
	if d.seed != nil {
		s.add(keySeed.Int64(*d.seed))
	}
	if d.temperature != nil {
		s.add(keyTemperature.Float64(*d.temperature))
	}
	if d.topP != nil {
		s.add(keyTopP.Float64(*d.topP))
	}
}

func (s *span) provider(name string) {
	s.text(keyProvider, name)
	s.text(keySystem, name)
}

func (s *span) tokens(t *genai.Tokens, generates bool) {
	s.add(keyInputTokens.Int64(t.Input))
	if generates || t.Output != 0 {
		s.add(keyOutputTokens.Int64(t.Output))
	}
	s.count(keyCacheReadTokens, t.CacheRead)
	s.count(keyCacheWriteTokens, t.CacheWrite)
	s.count(keyReasoningTokens, t.Reasoning)
}
