package enginetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/storage"
	"github.com/warrenmq/warren/storage/memoryengine"
	"github.com/warrenmq/warren/storage/pebbleengine"
)

func TestMemoryEngine(t *testing.T) {
	t.Parallel()
	Contract(t, memoryengine.Open)
}

func TestPebbleEngine(t *testing.T) {
	t.Parallel()
	Contract(t, pebbleengine.Open)
	Durability(t, pebbleengine.Open)
}

// hastyEngine reports a write as done one write before it makes it.
type hastyEngine struct {
	storage.Engine
	withheld []storage.Change
}

func (e *hastyEngine) Write(done func(error), changes ...storage.Change) {
	e.Engine.Write(done, e.withheld...)
	e.withheld = changes
}

func (e *hastyEngine) Close() error {
	e.Engine.Write(nil, e.withheld...)
	return e.Engine.Close()
}

func TestKitCatchesAnEngineThatAnswersTooEarly(t *testing.T) {
	t.Parallel()
	require.ErrorIs(t, survivesPowerCuts(func(options storage.Options) (storage.Engine, error) {
		engine, err := pebbleengine.Open(options)
		return &hastyEngine{Engine: engine}, err
	}), errLostWrites)
}
