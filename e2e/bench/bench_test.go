//go:build full

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentopsd/agentopsd/internal/harness"
	"github.com/agentopsd/agentopsd/internal/mockprovider"
)

// The benchmarks ignore b.N: one round takes longer than the -benchtime of `make bench`.

// BenchmarkSDK runs four-step agents with 10 KB prompts, whose answers stream 100 events.
func BenchmarkSDK(b *testing.B) {
	const task = "script=healthy events=100 id={n}"
	for _, c := range []struct {
		name  string
		agent func(testing.TB, ...string) []string
		flags string
	}{
		{"python-whole", harness.PythonAgent, ""},
		{"python-whole-enforce", harness.PythonAgent, ""},
		{"python-stream", harness.PythonAgent, "--stream"},
		{"python-asyncio-stream", harness.PythonAgent, "--stream --async"},
		{"python-anthropic-stream", harness.PythonAgent, "--stream --api=anthropic"},
		{"node-stream", harness.NodeAgent, "--stream"},
	} {
		b.Run(c.name, func(b *testing.B) {
			args := append(strings.Fields(c.flags), "--rounds=100", "--pad=10000", task)
			runTrial(b, c.agent(b, args...)...).report(b)
		})
	}
}

// BenchmarkLoad varies one thing at a time, from a 1 KB prompt, 10 events and one connection.
func BenchmarkLoad(b *testing.B) {
	loadgen := harness.GoBuild(b, "internal/loadgen")
	for _, c := range [][2]string{
		{"http1", "-calls=1000"},
		{"http1-tenfold", "-calls=10000"},
		{"http1-10-a-second", "-calls=40 -rate=10"},
		{"http1-enforce", "-calls=1000"},
		{"http2", "-calls=1000 -http2"},
		{"plain", "-calls=1000"},
		{"prompt-100KB", "-calls=1000 -prompt=100000"},
		{"prompt-1MB", "-calls=100 -prompt=1000000"},
		{"prompt-10MB", "-calls=10 -prompt=10000000"},
		{"events-1000", "-calls=100 -mock=events=1000"},
		{"events-100000", "-calls=1 -mock=events=100000"},
		{"connections-20", "-calls=4000 -connections=20"},
		{"connections-200", "-calls=4000 -connections=200"},
		{"connections-2000", "-calls=4000 -connections=2000 -mock=delay=50ms"},
		{"connections-200-prompt-100KB", "-calls=4000 -connections=200 -prompt=100000"},
	} {
		b.Run(c[0], func(b *testing.B) {
			runTrial(b, append([]string{loadgen}, strings.Fields(c[1])...)...).report(b)
		})
	}
}

// BenchmarkLoss raises the rate of calls with 1 MB prompts until the machine can drive no more.
func BenchmarkLoss(b *testing.B) {
	loadgen := harness.GoBuild(b, "internal/loadgen")
	for _, rate := range []int{200, 400, 800, 1200} {
		b.Run(fmt.Sprintf("offered-%dMBps", rate), func(b *testing.B) {
			t := runTrial(b, loadgen, "-connections=20", "-prompt=1000000",
				fmt.Sprint("-rate=", rate), fmt.Sprint("-calls=", 2*rate))
			report(b, map[string]float64{
				"MB/s": float64(t.observed.calls) / t.observed.seconds, "MB/s-bare": float64(t.bare.calls) / t.bare.seconds,
				"lost-%": 100 * float64(t.inexact) / float64(t.observed.calls), "drops-counted": t.drops,
				"daemon-peak-MB": float64(t.daemon.PeakRSS) / megabyte,
			})
		})
	}
}

// BenchmarkIdle watches a daemon that has nothing to do, before and after its first call.
func BenchmarkIdle(b *testing.B) {
	const settle, period = 6 * time.Second, 10 * time.Second
	provider := harness.Provider(b, mockprovider.Options{})
	d := harness.Serve(b, harness.Options{Provider: provider, Env: []string{"OTEL_BSP_SCHEDULE_DELAY="}})
	watch := func(b *testing.B) {
		time.Sleep(settle)
		before := d.Resources()
		time.Sleep(period)
		after := d.Resources()
		report(b, map[string]float64{
			"cpu-%":  100 * float64(after.CPU-before.CPU) / float64(period),
			"rss-MB": float64(after.RSS) / megabyte, "anonymous-MB": float64(after.AnonRSS) / megabyte,
			"bpf-maps-MB": float64(after.MapBytes) / megabyte,
		})
	}
	b.Run("fresh", watch)
	d.Exec(harness.Curl(b, provider, "hello")...)
	d.Collector.Await(b, 1, harness.Spans.Calls)
	b.Run("after-a-call", watch)
}
