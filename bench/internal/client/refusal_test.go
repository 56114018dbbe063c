package client

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMissingReplicaIsTheOnlyFailedPreconditionThatMayPass(t *testing.T) {
	require.False(t, RefusedForGood(&Refusal{406, "PRECONDITION_FAILED - stream queue 'q' in vhost '/' does not have a running replica on the local node"}))
	require.True(t, RefusedForGood(&Refusal{406, "PRECONDITION_FAILED - inequivalent arg 'durable'"}))
}
