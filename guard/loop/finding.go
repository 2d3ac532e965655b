// Package loop tells an agent that is stuck from one that is working, from its
// actions and their results alone. It keeps digests and sketches, never text.
package loop

import "slices"

// Level is how sure a Finding is.
type Level uint8

// The levels.
const (
	Healthy Level = iota
	Alert
	Cut
)

// The rules.
const (
	Cycle        = "cycle"
	NoProgress   = "no_progress"
	Stagnation   = "stagnation"
	RepeatedCall = "repeated_call"
	AgentCycle   = "agent_cycle"
)

// Finding is the verdict on a step.
type Finding struct {
	Level Level
	Rule  string
	// Repeats counts laps for a cycle and steps otherwise; Steps is how far back it began.
	Repeats, Steps int
	// Tools make up the loop, each named once, in the order of their calls.
	Tools []string
}

const maxNamedTools = 16

func distinct(newestFirst []string) (names []string) {
	for _, name := range slices.Backward(newestFirst) {
		if name != "" && len(names) < maxNamedTools && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
