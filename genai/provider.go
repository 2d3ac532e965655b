package genai

import (
	"maps"
	"slices"
	"strings"

	"github.com/agentopsd/agentopsd/exchange"
)

// The gen_ai.provider.name values that more than one file needs.
const (
	providerOpenAI    = "openai"
	providerAnthropic = "anthropic"
	providerAzure     = "azure.ai.openai"
	providerBedrock   = "aws.bedrock"
	providerGemini    = "gcp.gemini"
	providerVertex    = "gcp.vertex_ai"
	providerCohere    = "cohere"
	providerOllama    = "ollama"
)

const ollamaPort = 11434

// providerDomains only names providers. Calls are recognised on any host.
var providerDomains = map[string]string{
	"openai.com":                        providerOpenAI,
	"chatgpt.com":                       providerOpenAI,
	"anthropic.com":                     providerAnthropic,
	"openai.azure.com":                  providerAzure,
	"cognitiveservices.azure.com":       providerAzure,
	"api.cognitive.microsoft.com":       providerAzure,
	"ai.azure.com":                      "azure.ai.inference",
	"generativelanguage.googleapis.com": providerGemini,
	"cloudcode-pa.googleapis.com":       providerGemini,
	"cohere.com":                        providerCohere,
	"cohere.ai":                         providerCohere,
	"ollama.com":                        providerOllama,
	"mistral.ai":                        "mistral_ai",
	"groq.com":                          "groq",
	"deepseek.com":                      "deepseek",
	"x.ai":                              "x_ai",
	"perplexity.ai":                     "perplexity",
	"ml.cloud.ibm.com":                  "ibm.watsonx.ai",
	"openrouter.ai":                     "openrouter",
	"together.ai":                       "together",
	"together.xyz":                      "together",
	"fireworks.ai":                      "fireworks",
	"cerebras.ai":                       "cerebras",
	"voyageai.com":                      "voyageai",
	"huggingface.co":                    "huggingface",
	"moonshot.ai":                       "moonshotai",
	"moonshot.cn":                       "moonshotai",
	"minimax.io":                        "minimax",
	"minimaxi.com":                      "minimax",
	"z.ai":                              "zai",
	"bigmodel.cn":                       "zhipuai",
}

// Providers returns every value that Call.Provider can have, in order.
func Providers() []string {
	names := slices.AppendSeq([]string{providerBedrock, providerVertex}, maps.Values(providerDomains))
	slices.Sort(names)
	return slices.Compact(names)
}

// providerOf names the provider by the host, then by the path, and failing
// both by who defined the API.
func providerOf(request *exchange.Request, a *api) string {
	host := strings.ToLower(strings.TrimSuffix(request.Host, "."))
	for domain, more := host, true; more; _, domain, more = strings.Cut(domain, ".") {
		if name, ok := providerDomains[domain]; ok {
			return name
		}
	}
	switch path := request.Path; {
	case strings.Contains(host, "bedrock-") && (strings.HasSuffix(host, ".amazonaws.com") || strings.HasSuffix(host, ".api.aws")):
		return providerBedrock
	case strings.Contains(host, "aiplatform.") && strings.HasSuffix(host, ".googleapis.com"), strings.Contains(path, "/publishers/"):
		return providerVertex
	case strings.Contains(path, "/openai/deployments/"):
		return providerAzure
	case request.Port == ollamaPort:
		return providerOllama
	}
	return a.maker
}
