package node_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/node"
	"github.com/warrenmq/warren/storage"
	"github.com/warrenmq/warren/storage/memoryengine"
)

func TestNodeUsesTheEngineThatItIsGiven(t *testing.T) {
	var opened storage.Options
	n, err := node.Start(t.Context(), node.Options{Engine: func(options storage.Options) (storage.Engine, error) {
		opened = options
		return memoryengine.Open(options)
	}})
	require.NoError(t, err)
	require.NoError(t, n.Close())
	require.Equal(t, "custom", filepath.Base(opened.Dir))
}
