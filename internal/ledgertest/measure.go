package ledgertest

import (
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// Measure runs a benchmark's loop, and also reports the CPU time of the process
// that does the work, which a busy machine disturbs less.
func Measure(b *testing.B, pid int, operation func()) {
	b.Helper()
	process, err := procfs.NewProc(pid)
	require.NoError(b, err)
	seconds := func() float64 {
		stat, err := process.Stat()
		require.NoError(b, err)
		return stat.CPUTime()
	}
	before := seconds()
	for b.Loop() {
		operation()
	}
	b.ReportMetric((seconds()-before)*1000/float64(b.N), "cpu-ms/op")
}
