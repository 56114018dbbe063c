package raftlog

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	pb "go.etcd.io/raft/v3/raftpb"
)

func FuzzEnvelopeEncodesToTheSameMeaning(f *testing.F) {
	flat := func(e envelope) []byte { return bytes.Join(e.encode(), nil) }
	f.Add(flat(envelope{Message: &pb.Message{Type: new(pb.MsgApp), Entries: []*pb.Entry{{Data: []byte("entry")}}}}))
	f.Add(flat(envelope{Message: &pb.Message{Type: new(pb.MsgSnap), Snapshot: &pb.Snapshot{
		Metadata: &pb.SnapshotMetadata{ConfState: newMembers([]ReplicaID{1, 2}, []ReplicaID{3})},
	}}}))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if decoded, err := decodeEnvelope(frame); err == nil {
			again, err := decodeEnvelope(flat(decoded))
			require.NoError(t, err)
			require.Equal(t, flat(decoded), flat(again))
		}
	})
}
