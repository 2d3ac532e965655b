package store

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMigrationIsAllOrNothing(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	released := migrations
	t.Cleanup(func() { migrations = released })
	s, err := New(dir)
	require.NoError(t, err)
	defer s.Close()
	const addColumn = `ALTER TABLE calls ADD COLUMN region TEXT NOT NULL DEFAULT 'eu';`

	migrations = slices.Concat(released, []string{addColumn + `DROP TABLE missing;`})
	require.ErrorContains(t, s.Write(t.Context(), Batch{}), "no such table")
	_, err = Open(t.Context(), dir)
	require.ErrorContains(t, err, "older format")

	migrations[len(released)] = addColumn
	require.NoError(t, s.Write(t.Context(), Batch{}))
	var tenant, region string
	require.NoError(t, s.db.QueryRow(`SELECT tenant, region FROM calls`).Scan(&tenant, &region))
	require.Equal(t, "acme eu", tenant+" "+region)
}
