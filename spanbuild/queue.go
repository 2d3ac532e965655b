package spanbuild

import (
	"sync"

	"github.com/agentopsd/agentopsd/internal/fair"
	"github.com/agentopsd/agentopsd/workload"
)

// queue passes records from the capture goroutine to the exporting one. Its
// bound covers the batch that is being sent.
type queue struct {
	// ready holds a token when the queue has stopped being empty or has filled a batch.
	ready      chan struct{}
	batchSpans int

	mu      sync.Mutex
	records []*record
	memory  fair.Pool[claimant]
}

// claimant keeps a workload's failures apart, so that its other spans leave room for them.
type claimant struct {
	workload workload.Key
	failed   bool
}

func (r *record) claimant() claimant { return claimant{r.owner.workload.Key(), r.errorType != ""} }

// maxBatchBytes keeps a request well under the 4 MiB that gRPC servers accept.
const maxBatchBytes = 1 << 20

// push reports whether there was room.
func (q *queue) push(r *record) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.memory.Take(r.claimant(), r.bytes) {
		return false
	}
	q.records = append(q.records, r)
	if len(q.records) == 1 || q.holdsBatch() {
		select {
		case q.ready <- struct{}{}:
		default:
		}
	}
	return true
}

func (q *queue) holdsBatch() bool {
	return len(q.records) >= q.batchSpans || q.memory.Used() >= min(maxBatchBytes, q.memory.Size/2)
}

// state reports whether anything is waiting, and whether a whole batch is.
func (q *queue) state() (waiting, full bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.records) > 0, q.holdsBatch()
}

// peek returns the next batch, which stays in the queue until it is removed.
func (q *queue) peek() []*record {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, bytes := 0, 0
	for n < min(len(q.records), q.batchSpans) && bytes < maxBatchBytes {
		bytes += q.records[n].bytes
		n++
	}
	return q.records[:n]
}

func (q *queue) remove(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.records[:n] {
		q.memory.Give(r.claimant(), r.bytes)
	}
	clear(q.records[:n])
	if q.records = q.records[n:]; len(q.records) == 0 {
		q.records = nil
	}
}

// discard empties the queue and returns the number of records that it held.
func (q *queue) discard() int {
	q.mu.Lock()
	n := len(q.records)
	q.mu.Unlock()
	q.remove(n)
	return n
}
