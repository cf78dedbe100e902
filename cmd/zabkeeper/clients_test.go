package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/store"
)

func TestARepairKeepsTheRecordOfClients(t *testing.T) {
	t.Parallel()
	p := makePast(t, "")
	record := filepath.Join(p.data, "version-2", store.ClientsName)
	before := contentOf(t, record)
	spoil(t, p.snapshot(15), 5)
	mentions(t, succeeds(t, p.args("data", "repair", "--yes")...), "Repaired.")
	same(t, string(contentOf(t, record)), string(before))
	info, err := os.Stat(record)
	noError(t, err)
	same(t, info.Mode().Perm(), 0o600)
}
