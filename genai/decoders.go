package genai

import "github.com/agentopsd/agentopsd/exchange"

// decoders are asked about every exchange. Each returns nil for one that
// cannot be its own.
var decoders = []func(*opener, *exchange.Request) exchange.Observer{
	openModelCall,
	openMCP,
	openRetrieval,
	openInbound,
}
