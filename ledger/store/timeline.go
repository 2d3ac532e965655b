package store

import (
	"context"
	"time"
)

// Timeline returns the latest rows of one conversation, newest first, and at
// most limit of each kind.
func (s *Store) Timeline(ctx context.Context, conversation string, limit int) (rows Batch, err error) {
	const latest = " WHERE conversation = ? ORDER BY id DESC LIMIT ?"
	if rows.Calls, err = list[Call](ctx, s, "SELECT "+callColumns+" FROM calls"+latest, conversation, limit); err != nil {
		return Batch{}, err
	}
	if rows.Tools, err = list[Tool](ctx, s, "SELECT "+toolColumns+" FROM tools"+latest, conversation, limit); err != nil {
		return Batch{}, err
	}
	rows.Trips, err = list[Trip](ctx, s, "SELECT "+tripColumns+" FROM trips"+latest, conversation, limit)
	return rows, err
}

// Trips returns the latest trips since a time, newest first.
func (s *Store) Trips(ctx context.Context, since time.Time, limit int) ([]Trip, error) {
	return list[Trip](ctx, s, "SELECT "+tripColumns+" FROM trips WHERE time_us >= ? ORDER BY time_us DESC LIMIT ?",
		since.UnixMicro(), limit)
}
