package bpf

import (
	"testing"

	"github.com/cilium/ebpf/asm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// From Linux 6.13 a frame that rounds up to 64 bytes moves to a per-CPU stack,
// which a preempted uprobe program would share with the next one.
func TestUprobeFramesStayOffThePerCPUStack(t *testing.T) {
	spec, err := LoadCapture()
	require.NoError(t, err)
	frames := map[string]int64{}
	var function string
	program := spec.Programs[CaptureProgOnSite].Instructions
	for i, ins := range program {
		if ins.Symbol() != "" {
			function = ins.Symbol()
		}
		class := ins.OpCode.Class()
		switch {
		case class.IsStore() && ins.Dst == asm.RFP, class.IsLoad() && ins.Src == asm.RFP:
			frames[function] = max(frames[function], -int64(ins.Offset))
		case class.IsALU() && ins.Src == asm.RFP: // An address is formed by the next instruction.
			frames[function] = max(frames[function], -program[i+1].Constant)
		}
	}
	require.NotEmpty(t, frames)
	for function, size := range frames {
		assert.LessOrEqual(t, size, int64(48), function)
	}
}
