package harness

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/internal/mockprovider"
)

// Usage returns the token counts of a call's span.
func (s Span) Usage() mockprovider.Usage {
	return mockprovider.Usage{
		Input:     s.Attrs.Int("gen_ai.usage.input_tokens"),
		Output:    s.Attrs.Int("gen_ai.usage.output_tokens"),
		CacheRead: s.Attrs.Int("gen_ai.usage.cache_read.input_tokens"),
	}
}

// RequireExact requires one call span for each request that the provider
// answered, with the counts that it reported, and no other call span.
func RequireExact(t testing.TB, provider *mockprovider.Server, spans Spans) {
	t.Helper()
	requests, calls := provider.Requests(), spans.Calls()
	require.NotEmpty(t, requests)
	require.Equal(t, len(requests), len(calls), "call spans")
	byID := map[string]Span{}
	for _, call := range calls {
		byID[call.Attrs.String("gen_ai.response.id")] = call
	}
	for _, request := range requests {
		call, found := byID[request.ResponseID]
		require.True(t, found, "no span for %s", request.ResponseID)
		require.Equal(t, request.Reply.Usage, call.Usage(), request.ResponseID)
		require.Equal(t, "reported", call.Attrs["agentops.usage.source"], request.ResponseID)
		require.Equal(t, request.Model, call.Attrs["gen_ai.request.model"], request.ResponseID)
	}
}
