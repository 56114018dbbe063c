package clustertest

import (
	"testing"

	"github.com/warrenmq/warren/node/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }
