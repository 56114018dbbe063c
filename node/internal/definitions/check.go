package definitions

import (
	"fmt"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/broker"
)

// Check says what [Load] would refuse on a new node, whose broker need not have started.
func Check(b *broker.Broker, path string) error {
	f, _, err := read(path)
	if err != nil {
		return err
	}
	if p := checkedPlan(b, new(metadata.NewView()), f); p.err != nil {
		return fmt.Errorf("%s: %w", path, plain(p.err))
	}
	return nil
}
