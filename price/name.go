package price

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A name is matched whole, after rewrites that cannot turn one model into
// another. Matching by prefix would give gpt-5-ultra the price of gpt-5.
type rewrite struct {
	pattern *regexp.Regexp
	with    string
}

var rewrites = sync.OnceValue(func() []rewrite {
	rule := func(pattern, with string) rewrite { return rewrite{regexp.MustCompile(pattern), with} }
	const bedrockVendors = `ai21|amazon|anthropic|cohere|google|meta|minimax|mistral|moonshot|moonshotai|nvidia|openai|qwen|writer|zai`
	return []rewrite{
		// An ARN, a resource name, or the vendor at a gateway.
		rule(`^.*/`, ""),
		rule(`^(global|us|us-gov|eu|apac|au|jp|ca)\.`, ""),
		rule(`^(`+bedrockVendors+`)\.`, ""),
		// A Bedrock version, with its context size, or a Vertex one.
		rule(`(-v?\d+)?:\d+(:\d+k)?$|@[a-z0-9]+$`, ""),
		rule(`^((claude|titan|command|nova)-.+)-v\d$`, "$1"),
		// A fine-tuned model's owner and id; OpenRouter's routing hints.
		rule(`^(ft:[^:]+):.*$`, "$1"),
		rule(`:(nitro|floor|exacto)$`, ""),
		// A snapshot.
		rule(`-(latest|20\d\d-?\d\d-?\d\d|[01]\d-20\d\d|[01]\d-[0-3]\d|00\d)$`, ""),
		// Claude's family comes before its version or after it.
		rule(`^claude-(\d(?:[.-]\d)?)-([a-z]+)$`, "claude-$2-$1"),
		rule(`^(claude-[a-z]+-\d)[.-]0$`, "$1"),
	}
})

// spellings returns the keys under which a model may be listed, from the most
// exact to the most general.
func spellings(model string) []string {
	name := strings.ToLower(strings.TrimSpace(model))
	keys := []string{key(name)}
	for _, r := range rewrites() {
		name = r.pattern.ReplaceAllString(name, r.with)
		keys = append(keys, key(name))
	}
	return slices.Compact(keys)
}

// key makes gpt-5.1 and GPT-5-1 the same.
func key(name string) string { return strings.ReplaceAll(strings.ToLower(name), ".", "-") }
