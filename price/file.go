package price

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is forty times that of the published file.
const maxFileSize = 16 << 20

// priceFile is a data file of pydantic/genai-prices.
type priceFile []fileProvider

type fileProvider struct {
	ID         string         `json:"id"`
	APIPattern *regexp.Regexp `json:"api_pattern"`
	ModelMatch *matcher       `json:"model_match"`
	Fallbacks  []string       `json:"fallback_model_providers"`
	Models     []fileModel    `json:"models"`
}

type fileModel struct {
	ID       string          `json:"id"`
	Match    *matcher        `json:"match"`
	Prices   json.RawMessage `json:"prices"`
	schedule schedule
}

// matcher is a rule for model names. One of its members is set.
type matcher struct {
	Equals     string         `json:"equals"`
	StartsWith string         `json:"starts_with"`
	EndsWith   string         `json:"ends_with"`
	Contains   string         `json:"contains"`
	Regex      *regexp.Regexp `json:"regex"`
	Or         []*matcher     `json:"or"`
	And        []*matcher     `json:"and"`
}

func (m *matcher) isEmpty() bool {
	return m == nil || slices.ContainsFunc(slices.Concat(m.Or, m.And), (*matcher).isEmpty) ||
		m.Equals+m.StartsWith+m.EndsWith+m.Contains == "" && m.Regex == nil && len(m.Or)+len(m.And) == 0
}

// matches takes a name in lower case.
func (m *matcher) matches(name string) bool {
	test := func(part string, has func(string, string) bool) bool {
		return part != "" && has(name, strings.ToLower(strings.TrimSpace(part)))
	}
	return m != nil && (test(m.Equals, strings.EqualFold) || test(m.StartsWith, strings.HasPrefix) ||
		test(m.EndsWith, strings.HasSuffix) || test(m.Contains, strings.Contains) ||
		m.Regex != nil && m.Regex.MatchString(name) ||
		slices.ContainsFunc(m.Or, func(sub *matcher) bool { return sub.matches(name) }) ||
		len(m.And) > 0 && !slices.ContainsFunc(m.And, func(sub *matcher) bool { return !sub.matches(name) }))
}

// fileProviderIDs are the file's names for providers, where they differ from ours.
var fileProviderIDs = map[string]string{
	bedrock: "aws", "azure.ai.openai": "azure", "azure.ai.inference": "azure",
	"gcp.gemini": "google", "gcp.vertex_ai": "google", "mistral_ai": "mistral", "x_ai": "x-ai",
}

// find asks the provider that served the call, those that it falls back on, and
// then the one whose models are named like this one.
func (f priceFile) find(q query) schedule {
	name := strings.ToLower(q.model)
	var ids []string
	for _, chosen := range []func(*fileProvider) bool{
		func(p *fileProvider) bool {
			return p.APIPattern != nil && p.APIPattern.MatchString("https://"+q.host+"/")
		},
		func(p *fileProvider) bool { return p.ID == cmp.Or(fileProviderIDs[q.provider], q.provider) },
		func(p *fileProvider) bool { return p.ModelMatch.matches(name) },
	} {
		for i := range f {
			if chosen(&f[i]) {
				ids = append(append(ids, f[i].ID), f[i].Fallbacks...)
			}
		}
	}
	for _, id := range ids {
		if i := slices.IndexFunc(f, func(p fileProvider) bool { return p.ID == id }); i >= 0 {
			for _, m := range f[i].Models {
				if m.Match.matches(name) {
					return m.schedule
				}
			}
		}
	}
	return nil
}

func readPriceFile(path string) (priceFile, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("larger than the limit of %d MB", maxFileSize>>20)
	}
	return parsePriceFile(text)
}

func parsePriceFile(text []byte) (priceFile, error) {
	var file priceFile
	if err := json.Unmarshal(text, &file); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		return nil, fmt.Errorf("not a genai-prices list of providers: %w", err)
	}
	models := 0
	for _, provider := range file {
		for i := range provider.Models {
			m := &provider.Models[i]
			if err := m.compile(); err != nil {
				return nil, fmt.Errorf("provider %q, model %q: %w", provider.ID, m.ID, err)
			}
			models++
		}
	}
	if models == 0 {
		return nil, errors.New("it lists no models")
	}
	return file, nil
}

type fileTariff struct {
	Constraint struct {
		StartDate string `json:"start_date"`
		StartTime string `json:"start_time"`
		EndTime   string `json:"end_time"`
	} `json:"constraint"`
	Prices map[string]json.RawMessage `json:"prices"`
}

func (m *fileModel) compile() (err error) {
	if m.Match.isEmpty() || m.Prices == nil {
		return errors.New(`"match" and "prices" are both needed, and no rule may be empty`)
	}
	tariffs := make([]fileTariff, 1)
	if bytes.HasPrefix(m.Prices, []byte("[")) {
		err = json.Unmarshal(m.Prices, &tariffs)
	} else {
		err = json.Unmarshal(m.Prices, &tariffs[0].Prices)
	}
	if err != nil {
		return err
	}
	if len(tariffs) == 0 {
		return errors.New(`"prices" is empty`)
	}
	for _, ft := range tariffs {
		t, err := ft.compile()
		if err != nil {
			return err
		}
		m.schedule = append(m.schedule, t)
	}
	m.Prices = nil
	return nil
}

var fileItems = map[string]item{
	"input_mtok": input, "output_mtok": output, "cache_read_mtok": cacheRead, "cache_write_mtok": cacheWrite,
	"cache_write_1h_mtok": cacheWrite1h, "input_audio_mtok": audioInput, "cache_audio_read_mtok": audioCacheRead,
	"output_audio_mtok": audioOutput, "output_image_mtok": imageOutput, "web_searches_kcount": search, "requests_kcount": request,
}

func (ft *fileTariff) compile() (t tariff, err error) {
	if ft.Prices == nil {
		return t, errors.New(`"prices" is missing`)
	}
	for name, value := range ft.Prices {
		of, known := fileItems[name]
		if !known {
			// The format has rates for things that we do not count. Anything else is a slip.
			if name == strings.ToLower(name) && (strings.HasSuffix(name, "_mtok") || strings.HasSuffix(name, "count")) {
				continue
			}
			return t, fmt.Errorf("unknown price %q", name)
		}
		steps, err := fileSteps(of, value)
		if err != nil {
			return t, fmt.Errorf("%s: %w", name, err)
		}
		t.steps = append(t.steps, steps...)
	}
	c := ft.Constraint
	if c.StartDate != "" {
		if t.from, err = time.Parse(time.DateOnly, c.StartDate); err != nil {
			return t, fmt.Errorf("start_date %q is not of the form 2026-08-21", c.StartDate)
		}
	}
	if c.StartTime != "" || c.EndTime != "" {
		if t.opens, err = timeOfDay(c.StartTime); err == nil {
			t.closes, err = timeOfDay(c.EndTime)
		}
	}
	return t, err
}

// fileSteps reads a rate, or a base rate with tiers.
func fileSteps(of item, value json.RawMessage) ([]step, error) {
	type tier struct {
		Start int64       `json:"start"`
		Price json.Number `json:"price"`
	}
	var tiered struct {
		Base  json.Number `json:"base"`
		Tiers []tier      `json:"tiers"`
	}
	var target any = &tiered.Base
	if bytes.HasPrefix(value, []byte("{")) {
		target = &tiered
	}
	if err := json.Unmarshal(value, target); err != nil {
		return nil, fmt.Errorf("%.80s is neither a number nor a base with tiers that start at whole numbers", bytes.Join(bytes.Fields(value), nil))
	}
	var steps []step
	for _, t := range append(tiered.Tiers, tier{-1, tiered.Base}) {
		amount, err := parseDollars(t.Price.String())
		if err != nil {
			return nil, err
		}
		steps = append(steps, step{of, t.Start, Rate(amount)})
	}
	return steps, nil
}

func timeOfDay(text string) (time.Duration, error) {
	t, err := time.Parse("15:04:05Z07:00", text)
	return t.Sub(t.Truncate(24 * time.Hour)), err
}
