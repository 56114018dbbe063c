package backuptest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/node/internal/testnode"
)

func TestCopyOfAStoppedNodeAndItsDefinitionsAreBothBackups(t *testing.T) {
	t.Parallel()
	original := testnode.Start(t, testnode.Options{})
	stock(t, original)
	original.Start()
	definitions := filepath.Join(t.TempDir(), "definitions.json")
	ctl(t, original, "export_definitions", definitions)
	require.Zero(t, original.Terminate())

	copied := testnode.New(t, testnode.Options{Bind: testnode.NewHost()})
	require.NoError(t, os.CopyFS(copied.DataDir, os.DirFS(original.DataDir)))
	require.NoError(t, os.RemoveAll(original.DataDir))
	copied.Start()
	requireStock(t, copied)

	fresh := testnode.Start(t, testnode.Options{})
	ctl(t, fresh, "import_definitions", definitions)
	requireOrders(t, fresh, func(string) int { return stocked })
}
