package enginetest_test

import (
	"testing"

	"github.com/warrenmq/warren/storage/enginetest"
	myengine "github.com/warrenmq/warren/storage/segmentengine"
)

// This tests the segment engine as the author of another engine would test that.
func TestEngine(t *testing.T) {
	enginetest.Contract(t, myengine.Open)
	enginetest.Durability(t, myengine.Open)
}
