package genai

import "github.com/agentopsd/agentopsd/exchange"

func openModelCall(*opener, *exchange.Request) exchange.Observer { return nil }
