package price

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed prices.txt
var builtinText string

// catalog is the built-in table. prices.txt describes its own format.
type catalog struct {
	sections []section
}

type section struct {
	providers []string
	models    map[string]*schedule
}

// bedrockGlobal is the section of Bedrock's global profiles, which cost less.
const bedrockGlobal = "aws.bedrock.global"

// find looks at the provider's own prices first, then at every list in order:
// makers come before the hosts that resell their models.
func (c *catalog) find(q query) schedule {
	keys := spellings(q.model)
	providers := []string{q.provider}
	if q.provider == bedrock && (strings.HasPrefix(q.model, "global.") || strings.Contains(q.model, "/global.")) {
		providers = []string{bedrockGlobal, bedrock}
	}
	for _, provider := range append(providers, "") {
		for _, s := range c.sections {
			if provider != "" && !slices.Contains(s.providers, provider) {
				continue
			}
			for _, k := range keys {
				if found := s.models[k]; found != nil {
					return *found
				}
			}
		}
	}
	return nil
}

func parseCatalog(text string) (*catalog, error) {
	c := &catalog{}
	var last *schedule
	for n, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || strings.HasPrefix(line, "#"):
			continue
		case words[0] == "provider":
			c.sections = append(c.sections, section{providers: words[1:], models: map[string]*schedule{}})
			continue
		case words[0] != "then":
			last = new(schedule)
			models := c.sections[len(c.sections)-1].models
			for name := range strings.SplitSeq(words[0], ",") {
				if models[key(name)] != nil {
					return nil, fmt.Errorf("built-in prices, line %d: %s is listed twice", n+1, name)
				}
				models[key(name)] = last
			}
		}
		t, err := parseTariff(words[1:])
		if err != nil {
			return nil, fmt.Errorf("built-in prices, line %d: %w", n+1, err)
		}
		*last = append(*last, t)
	}
	return c, nil
}

var itemWords = map[string]item{
	"in": input, "out": output, "read": cacheRead, "write": cacheWrite, "write1h": cacheWrite1h,
	"audio-in": audioInput, "audio-read": audioCacheRead, "audio-out": audioOutput, "image-out": imageOutput,
	"search": search, "request": request,
}

func parseTariff(words []string) (t tariff, err error) {
	above := int64(-1)
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		of, isRate := itemWords[name]
		switch {
		case isRate:
			var rate Rate
			err = rate.UnmarshalText([]byte(value))
			t.steps = append(t.steps, step{of, above, rate})
		case name == "above":
			above, err = strconv.ParseInt(value, 10, 64)
		case name == "from":
			t.from, err = time.Parse(time.DateOnly, value)
		case name == "opens":
			t.opens, err = time.ParseDuration(value)
		case name == "closes":
			t.closes, err = time.ParseDuration(value)
		default:
			err = fmt.Errorf("unknown word %q", word)
		}
		if err != nil {
			return t, err
		}
	}
	return t, nil
}
