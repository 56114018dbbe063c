package metadata

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/warrenmq/warren/storage"
	"github.com/warrenmq/warren/storage/damagetest"
)

func TestDamagedFilesAreRefused(t *testing.T) {
	t.Parallel()
	whole := t.TempDir()
	s := open(t, whole, func(Event) {})
	deleted := &Queue{VHost: "/", Name: "deleted", ID: 7, Nodes: []ID{1}}
	put(t, s, &VHost{Name: "/"}, deleted, &Queue{VHost: "/", Name: "orders", ID: 123456, Nodes: []ID{1}})
	require.NoError(t, s.Update(func(c *Change) error { c.Delete(deleted); return nil }))
	put(t, s, &VHost{Name: "last"})
	s.Close()

	database, log := datadir.ToBackendFileName(""), filepath.Join(datadir.ToWALDir(""), "0000000000000000-0000000000000000.wal")
	lastChange := bytes.Index(damagetest.Content(t, vfs.Default, filepath.Join(whole, log)), []byte("/vhost/last"))
	for file, harms := range map[string][]damagetest.Harm{
		database: {
			damagetest.FlipIn("123456"), damagetest.FlipIn("orders"), damagetest.FlipIn("/queue"), damagetest.FlipIn("/guard"),
			damagetest.FlipIn("3.7."), // the version, on which etcd panics
			damagetest.Cut(0), damagetest.Cut(9000), damagetest.Removal,
		},
		log: {damagetest.FlipIn("orders"), damagetest.FlipIn("last"), damagetest.Cut(lastChange), damagetest.Cut(0)},
	} {
		for _, harm := range harms {
			t.Run(filepath.Base(file)+" "+harm.Name, func(t *testing.T) {
				dir := t.TempDir()
				require.NoError(t, os.CopyFS(dir, os.DirFS(whole)))
				harm.Apply(t, vfs.Default, filepath.Join(dir, file))
				_, err := Open(t.Context(), Options{Dir: dir, Node: 1, Logger: slog.New(slog.DiscardHandler), Fail: func(error) {}})
				require.ErrorIs(t, err, storage.ErrDamaged)
			})
		}
	}
}

func TestFollowerMayHaveAppliedWhatItHadYetToLog(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := open(t, dir, func(Event) {})
	put(t, s, &VHost{Name: "last"})
	s.Close()
	log := datadir.ToWALDir(dir)
	last, err := lastEntry(log)
	require.NoError(t, err)
	require.NoError(t, checkLog(log, last+1, true))
	require.Error(t, checkLog(log, last+1, false), "a lone member logs first")

	path := filepath.Join(log, "0000000000000000-0000000000000000.wal")
	whole := damagetest.Content(t, vfs.Default, path)
	for _, harm := range []damagetest.Harm{damagetest.Cut(len(whole) / 2), damagetest.Flip(len(whole) / 2)} {
		harm.Apply(t, vfs.Default, path)
		require.ErrorContains(t, checkLog(log, last+1, true), "it ends at entry", harm.Name)
		require.NoError(t, os.WriteFile(path, whole, 0o600))
	}
}

func TestOldFilesArePurgedOnceThatIsPossible(t *testing.T) {
	dir := t.TempDir()
	require.Error(t, purgeOnce(dir))
	require.NoError(t, os.MkdirAll(datadir.ToSnapDir(dir), 0o700))
	require.NoError(t, os.MkdirAll(datadir.ToWALDir(dir), 0o700))
	for i := range 9 {
		require.NoError(t, os.WriteFile(filepath.Join(datadir.ToWALDir(dir), fmt.Sprint(i, ".wal")), nil, 0o600))
	}
	require.NoError(t, purgeOnce(dir))
	require.Len(t, damagetest.Files(t, vfs.Default, dir), embed.DefaultMaxWALs)
}
