package daemon

import (
	"os"
	"runtime/debug"
)

// memoryLimit is where the collector starts to work harder. Each stage bounds
// what it keeps, so this only has to bound the garbage.
const memoryLimit = 128 << 20

func limitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
}
