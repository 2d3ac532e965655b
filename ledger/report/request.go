package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// Request is a report as a person asked for it.
type Request struct {
	By           []string
	Since, Until string // As for ParseTime. Until may be empty.
	Format       string
}

// Plan is a Request that has been understood.
type Plan struct {
	query  Query
	names  []string // The keys, spelt as they were asked for.
	format Format
}

// Plan checks a request. Its errors name the flag at fault.
func (r Request) Plan() (plan Plan, err error) {
	for _, name := range r.By {
		if name = strings.TrimSpace(name); name != "" {
			plan.names = append(plan.names, name)
		}
	}
	if plan.query.By, err = parseKeys(plan.names); err != nil {
		return Plan{}, fmt.Errorf("--by: %w", err)
	}
	now := time.Now()
	if plan.query.Since, err = ParseTime(r.Since, now); err != nil {
		return Plan{}, fmt.Errorf("--since: %w", err)
	}
	if r.Until != "" {
		if plan.query.Until, err = ParseTime(r.Until, now); err != nil {
			return Plan{}, fmt.Errorf("--until: %w", err)
		}
		if !plan.query.Until.After(plan.query.Since) {
			return Plan{}, errors.New("--until must be later than --since")
		}
	}
	if plan.format, err = parseFormat(r.Format); err != nil {
		return Plan{}, fmt.Errorf("--format: %w", err)
	}
	return plan, nil
}

// Write asks a source and writes its answer.
func (p Plan) Write(ctx context.Context, w io.Writer, source Source) error {
	rows, err := source.Totals(ctx, p.query)
	if err != nil {
		return err
	}
	Sort(rows, p.query.By)
	return p.format(w, p.names, rows)
}
