package spanbuild

import (
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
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

	outputType string
	settings   []attribute.KeyValue // Those of the request's numbers that it set.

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
		outputType: prompt.OutputType, settings: settings(prompt),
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

func settings(p *genai.Prompt) []attribute.KeyValue {
	set := appendSetting(nil, keyMaxTokens.Int64, p.MaxTokens)
	set = appendSetting(set, keySeed.Int64, p.Seed)
	set = appendSetting(set, keyTemperature.Float64, p.Temperature)
	set = appendSetting(set, keyTopP.Float64, p.TopP)
	set = appendSetting(set, keyTopK.Float64, p.TopK)
	set = appendSetting(set, keyFrequencyPenalty.Float64, p.FrequencyPenalty)
	set = appendSetting(set, keyPresencePenalty.Float64, p.PresencePenalty)
	if p.ChoiceCount > 1 {
		set = append(set, keyChoiceCount.Int64(p.ChoiceCount))
	}
	return set
}

func appendSetting[T any](set []attribute.KeyValue, as func(T) attribute.KeyValue, value *T) []attribute.KeyValue {
	if value == nil {
		return set
	}
	return append(set, as(*value))
}

func (d *callDetail) size() int {
	return int(unsafe.Sizeof(*d)) + cap(d.settings)*int(unsafe.Sizeof(attribute.KeyValue{})) +
		sizeOf(d.host, d.requestModel, d.replyModel, d.replyID) +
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

	s.text(keyRequestModel, d.requestModel)
	s.flag(keyStream, d.stream)
	s.text(keyOutputType, d.outputType)
	s.add(d.settings...)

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
