package spanbuild

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const redacted = "[REDACTED]"

// secretRule finds one shape of credential. Groups 1 and 2 of the pattern, if it
// has them, are the context to keep before and after.
type secretRule struct {
	// hints are lower-case texts, one of which is in every match. Most content
	// has none and so skips the pattern, which is far slower.
	hints   []string
	pattern *regexp.Regexp
}

// secretName matches the end of a name that is given to a credential.
const secretName = `(?:api[_ -]?key|access[_-]?key|secret(?:[_-]?key)?|private[_-]?key|account[_-]?key|subscription[_-]?key|` +
	`token|passw(?:or)?d|passphrase|credentials?|authorization|cookie)`

// secretRules are compiled on first use: most installations capture no content.
var secretRules = sync.OnceValue(func() []secretRule {
	rule := func(pattern string, hints ...string) secretRule {
		return secretRule{hints, regexp.MustCompile(pattern)}
	}
	named := []string{"key", "secret", "token", "passw", "passphrase", "credential", "authorization", "cookie"}
	return []secretRule{
		rule(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)`, "private key"),
		// Keys that name their issuer. In JSON text they can follow an escape such as \n.
		rule(`(\b|\\[nrt]|_)(?:sk-|[sr]k_(?:live|test)_|gsk_|xai-|pplx-|hf_|r8_|pcsk_|tvly-|nvapi-|npm_|glpat-|gh[pousr]_|github_pat_|xox[abeprs]-|AIza|ya29\.)[\w-]{12,}`,
			"sk-", "k_", "xai-", "pplx-", "hf_", "r8_", "tvly-", "nvapi-", "npm_", "glpat-",
			"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "xox", "aiza", "ya29."),
		rule(`(?:AKIA|ASIA)[0-9A-Z]{16}`, "akia", "asia"),
		rule(`eyJ[\w-]{8,}\.[\w-]{4,}(?:\.[\w-]*)?`, "eyj"),
		rule(`(https://hooks\.slack\.com/)[\w/]+`, "hooks.slack.com"),
		rule(`(://[^\s/:@"]*:)[^\s/"]+(@)`, "://"),
		rule(`(?i)([?&](?:key|sig|signature|x-amz-signature)=)[^\s&"'\\]+`, "key=", "sig=", "signature="),
		rule(`(?i)(bearer\s+)[\w.~+/=-]{8,}`, "bearer"),
		rule(`(?i)((?:authorization|cookie)[ \t]*[:=][ \t]*)[^\s"'\\][^\r\n"'\\]*`, "authorization", "cookie"),
		// A quoted value: in JSON, in single quotes, and in JSON that is itself quoted.
		rule(`(?i)(`+secretName+`["']?\s*[:=]\s*")(?:[^"\\\r\n]|\\.)+`, named...),
		rule(`(?i)(`+secretName+`["']?\s*[:=]\s*')[^'\r\n]+`, named...),
		rule(`(?i)(`+secretName+`(?:\\+")?\s*[:=]\s*\\+")[^"\\\r\n]+`, named...),
		rule(`(?i)(`+secretName+`(?:\s*[:=]\s*|\s+is\s+))[^\s"'\\&,;{\[]+`, named...),
	}
})

// redact replaces what looks like a credential.
func redact(text string) string {
	lower := strings.ToLower(text)
	for _, rule := range secretRules() {
		if slices.ContainsFunc(rule.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			text = rule.pattern.ReplaceAllString(text, "${1}"+redacted+"${2}")
		}
	}
	return text
}
