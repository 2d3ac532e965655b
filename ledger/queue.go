package ledger

import (
	"sync"

	"github.com/agentopsd/agentopsd/internal/fair"
	"github.com/agentopsd/agentopsd/internal/pace"
	"github.com/agentopsd/agentopsd/ledger/store"
	"github.com/agentopsd/agentopsd/workload"
)

const (
	queueBytes = 20 << 20
	// rowBytes is about what a row takes, apart from text that came from the wire.
	rowBytes = 500
	// batchRows keeps a transaction short, so that processes take turns at the file.
	batchRows = 1000
)

// queue holds rows from the capture goroutine until they are written.
type queue struct {
	filled   pace.Bell
	overflow func()

	mu      sync.Mutex
	batches []*queued
	memory  fair.Pool[workload.Key]
}

func newQueue(overflow func()) *queue {
	return &queue{filled: pace.NewBell(), overflow: overflow, memory: fair.Pool[workload.Key]{Size: queueBytes}}
}

type queued struct {
	store.Batch
	bytes  map[workload.Key]int
	sealed bool // The writer has it.
}

// add calls put with the batch that is being filled, if there is room.
func (q *queue) add(owner workload.Key, textBytes int, put func(*store.Batch)) {
	size := rowBytes + textBytes
	q.mu.Lock()
	if !q.memory.Take(owner, size) {
		q.mu.Unlock()
		q.overflow()
		return
	}
	if n := len(q.batches); n == 0 || q.batches[n-1].sealed || q.batches[n-1].Len() >= batchRows {
		q.batches = append(q.batches, &queued{bytes: map[workload.Key]int{}})
	}
	last := q.batches[len(q.batches)-1]
	put(&last.Batch)
	last.bytes[owner] += size
	q.mu.Unlock()
	q.filled.Ring()
}

// drain writes the batches that are there now, oldest first, and keeps from the first that fails.
func (q *queue) drain(write func(store.Batch) error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for range len(q.batches) {
		first := q.batches[0]
		first.sealed = true
		q.mu.Unlock()
		err := write(first.Batch)
		q.mu.Lock()
		if err != nil {
			return err
		}
		q.batches[0] = nil
		q.batches = q.batches[1:]
		for owner, size := range first.bytes {
			q.memory.Give(owner, size)
		}
	}
	return nil
}

func (q *queue) rows() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	rows := 0
	for _, batch := range q.batches {
		rows += batch.Len()
	}
	return rows
}
