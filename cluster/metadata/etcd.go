package metadata

import (
	"context"
	"errors"
	"net/url"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

const (
	// maxChangeBytes has room for deleting an exchange with half a million bindings.
	maxChangeBytes = 64 << 20
	keptRevisions  = "1000"

	// A lone member starts to serve when it has won an election against no one.
	loneTickMillis, loneElectionMillis = 50, 250
)

func init() {
	wal.SegmentSizeBytes = 4 << 20 // two of the default size are preallocated: 123 MB
}

// startEtcd returns once the member has applied all that it had committed.
func startEtcd(ctx context.Context, options Options) (*embed.Etcd, error) {
	config := embed.NewConfig()
	config.Name, config.Dir = options.Node.String(), options.Dir
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(logCore{options.Logger.With("component", "etcd")}))
	config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls = nil, nil, nil
	config.EnableGRPCGateway = false
	config.MaxRequestBytes = maxChangeBytes
	config.AutoCompactionMode, config.AutoCompactionRetention = embed.CompactorModeRevision, keptRevisions
	config.TickMs, config.ElectionMs = loneTickMillis, loneElectionMillis

	// A member must have an address, though no one listens there.
	config.AdvertisePeerUrls = []url.URL{{Scheme: "https", Host: "127.0.0.1:1"}}
	config.InitialCluster, config.InitialClusterToken = config.InitialClusterFromName(config.Name), config.Name

	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-etcd.Server.ReadyNotify():
		_, err = etcd.Server.Range(ctx, &pb.RangeRequest{Key: []byte(guardKey)})
	case <-etcd.Server.StopNotify():
		err = errors.New("etcd stopped while it was starting")
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		etcd.Close()
		return nil, err
	}
	return etcd, nil
}
