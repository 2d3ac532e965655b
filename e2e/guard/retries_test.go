package guard

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/internal/harness"
	"github.com/agentopsd/agentopsd/internal/mockprovider"
)

func TestNodeRetriesNeverArrive(t *testing.T) {
	t.Parallel()
	requireRetriesStopped(t, harness.NodeAgent, "--api", "anthropic", "--stream")
}

func TestGoRetriesNeverArrive(t *testing.T) {
	t.Parallel()
	requireRetriesStopped(t, goAgent)
}

func TestLargePromptsNeverArriveWhole(t *testing.T) {
	for name, c := range map[string]struct {
		agent   sdk
		options mockprovider.Options
	}{
		"Node":             {harness.NodeAgent, mockprovider.Options{HTTP1Only: true}},
		"Node without TLS": {harness.NodeAgent, mockprovider.Options{HTTP1Only: true, Plain: true}},
		"Go":               {goAgent, mockprovider.Options{HTTP1Only: true}},
		"Go over HTTP/2":   {goAgent, mockprovider.Options{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireLargePromptStopped(t, c.agent, c.options)
		})
	}
}

func requireLargePromptStopped(t *testing.T, agent sdk, options mockprovider.Options) {
	t.Helper()
	r := serve(t, "", options)
	outcome := r.outcomes(agent(t, "--pad", "2000000", "runaway script=loop"))[0]
	assert.NotEmpty(t, outcome.Error)
	assert.Len(t, r.arrived("runaway"), loopRequests)
	assert.Equal(t, 3, r.cuts())
}

func TestNeighboursOnOneHTTP2ConnectionSucceedByRetry(t *testing.T) {
	t.Parallel()
	r := serve(t, "", mockprovider.Options{})
	outcomes := r.outcomes(goAgent(t, "--async", "--retries", "3", "runaway script=loop",
		"neighbour 1 script=healthy steps=30 wait=40ms", "neighbour 2 script=healthy steps=30 wait=40ms"))
	require.Len(t, outcomes, 3)
	for _, o := range outcomes {
		assert.Equal(t, strings.HasPrefix(o.Task, "runaway"), o.Error != "", "%s: %s", o.Task, o.Error)
	}
	runaway := r.arrived("runaway")
	require.Len(t, runaway, loopRequests)
	assert.Equal(t, "HTTP/2.0", runaway[0].Proto)
}
