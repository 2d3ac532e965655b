package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// ErrShipping says that another process is shipping this ledger.
var ErrShipping = errors.New("another process is shipping this ledger")

// Shipment is consecutive calls on their way out.
type Shipment struct {
	LedgerID string
	Calls    []Call
	// Resent is set if an earlier attempt may have delivered any of the calls.
	Resent bool
}

// Ship hands the oldest unshipped calls, at most limit, to deliver, and returns
// how many there were. Until deliver succeeds, every attempt, by any process,
// gets the same calls.
func (s *Store) Ship(ctx context.Context, limit int, deliver func(Shipment) error) (int, error) {
	lock, err := os.OpenFile(filepath.Join(filepath.Dir(s.path), "shipping.lock"),
		os.O_RDONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return 0, ErrShipping
	} else if err != nil {
		return 0, err
	}

	var shipment Shipment
	var shipped, claimed int64
	err = s.update(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRow(`SELECT id, shipped, claimed FROM ledger`).Scan(&shipment.LedgerID, &shipped, &claimed)
		if err != nil {
			return err
		}
		// Pruning may have taken all of an earlier claim.
		err = tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM calls WHERE id > ? AND id <= ?)`, shipped, claimed).Scan(&shipment.Resent)
		if err != nil || shipment.Resent {
			return err
		}
		return tx.QueryRow(`UPDATE ledger SET claimed = (SELECT coalesce(max(id), ?1)
			FROM (SELECT id FROM calls WHERE id > ?1 ORDER BY id LIMIT ?2)) RETURNING claimed`, shipped, limit).Scan(&claimed)
	})
	if err != nil || claimed == shipped {
		return 0, err
	}
	if err := s.syncLog(); err != nil {
		return 0, err
	}
	shipment.Calls, err = list[Call](ctx, s, "SELECT "+callColumns+" FROM calls WHERE id > ? AND id <= ? ORDER BY id", shipped, claimed)
	if err != nil || len(shipment.Calls) == 0 {
		return 0, err
	}
	if err := deliver(shipment); err != nil {
		return 0, err
	}
	return len(shipment.Calls), s.update(ctx, func(tx *sql.Tx) error {
		_, err := tx.Exec(`UPDATE ledger SET shipped = ?`, claimed)
		return err
	})
}

// syncLog makes what is committed survive a power cut, which must not undo a
// claim whose calls were delivered. SQLite holds no lock on this file.
func (s *Store) syncLog() error {
	log, err := os.Open(s.path + "-wal")
	if err != nil {
		return err
	}
	return errors.Join(log.Sync(), log.Close())
}

// Unshipped counts the calls that wait to be shipped.
func (s *Store) Unshipped(ctx context.Context) (count int64, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error { return rows.Scan(&count) },
		`SELECT coalesce((SELECT max(id) FROM calls) - (SELECT min(id) FROM calls WHERE id > shipped) + 1, 0) FROM ledger`)
	return count, err
}
