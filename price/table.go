package price

import "github.com/agentopsd/agentopsd/genai"

// Table prices calls.
type Table struct{}

// NewTable returns the built-in prices under those of the configuration.
func NewTable(config Config) (*Table, error) { return &Table{}, config.Validate() }

// Cost prices a call that has ended.
func (t *Table) Cost(call *genai.Call) Cost { return Cost{Tier: "unknown"} }
