package spanbuild

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/agentopsd/agentopsd/internal/fair"
	"github.com/agentopsd/agentopsd/internal/outage"
	"github.com/agentopsd/agentopsd/workload"
)

const (
	// flushLimit bounds Shutdown whatever its context allows.
	flushLimit = 10 * time.Second
	// outageDelay is the pause before a batch is offered again to a collector that is away.
	outageDelay = 3 * time.Second
	// usualAttributes is room for those of a model call.
	usualAttributes = 28
)

// sender is the goroutine that turns queued records into spans and exports them.
type sender struct {
	queue        *queue
	exporter     sdktrace.SpanExporter
	resources    resources
	scope        instrumentation.Scope
	contentLimit int
	delay        time.Duration
	collector    outage.Watch
	dropped      func(reason string, n int)

	stopping chan struct{}
	abort    context.CancelFunc
	done     chan struct{}
}

func startSender(exporter sdktrace.SpanExporter, o *Options) *sender {
	ctx, abort := context.WithCancel(context.Background())
	s := &sender{
		queue:        &queue{memory: fair.Pool[claimant]{Size: o.Config.QueueBytes}, batchSpans: maxBatchSpans(), ready: make(chan struct{}, 1)},
		exporter:     exporter,
		resources:    newResources(o.Version),
		scope:        instrumentation.Scope{Name: scopeName, Version: o.Version, SchemaURL: schemaURL},
		contentLimit: o.Config.MaxContentBytes,
		delay:        scheduleDelay(),
		collector:    outage.Watch{Logger: o.Logger, Down: "cannot export spans", Up: "exporting spans again"},
		dropped:      o.Dropped,
		stopping:     make(chan struct{}),
		abort:        abort,
		done:         make(chan struct{}),
	}
	go s.run(ctx)
	return s
}

// send never blocks.
func (s *sender) send(r *record) {
	if !s.queue.push(r) {
		s.dropped("queue_full", 1)
	}
}

func (s *sender) run(ctx context.Context) {
	defer close(s.done)
	for ctx.Err() == nil {
		running := s.awaitBatch()
		batch := s.queue.peek()
		if len(batch) == 0 {
			return
		}
		err := s.exporter.ExportSpans(ctx, s.render(batch))
		s.collector.Observe(err)
		switch {
		case err == nil:
		case ctx.Err() != nil, transient(err) && !running:
			return
		case transient(err):
			select {
			case <-time.After(outageDelay):
			case <-s.stopping:
			}
			continue
		default:
			s.dropped("export_failed", len(batch))
		}
		s.queue.remove(len(batch))
	}
}

// awaitBatch waits until a batch is full or due, and returns false at shutdown.
// No timer runs while the queue is empty.
func (s *sender) awaitBatch() bool {
	var due <-chan time.Time
	for {
		waiting, full := s.queue.state()
		if full {
			due = time.After(0)
		} else if waiting && due == nil {
			due = time.After(s.delay)
		}
		select {
		case <-s.stopping:
			return false
		case <-due:
			return true
		case <-s.queue.ready:
		}
	}
}

func (s *sender) render(batch []*record) []sdktrace.ReadOnlySpan {
	spans := make([]sdktrace.ReadOnlySpan, len(batch))
	described := map[*workload.Identity]*resource.Resource{}
	for i, r := range batch {
		id := r.owner.workload
		if described[id] == nil {
			described[id] = s.resources.of(id)
		}
		out := &span{record: r, resource: described[id], scope: &s.scope}
		out.attributes = make([]attribute.KeyValue, 0, usualAttributes)
		r.detail.describe(out)
		out.describeOwner()
		if r.content != nil {
			r.content.describe(out, s.contentLimit)
		}
		spans[i] = out
	}
	return spans
}

func (s *sender) shutdown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, flushLimit)
	defer cancel()
	context.AfterFunc(ctx, s.abort)
	close(s.stopping)
	<-s.done
	err := s.exporter.Shutdown(ctx)
	if lost := s.queue.discard(); lost > 0 {
		s.dropped("shutdown", lost)
		return fmt.Errorf("%d spans did not reach the collector", lost)
	}
	return err
}
