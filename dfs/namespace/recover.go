package namespace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gomr/dfs/namespace/snapshot"
	"gomr/dfs/namespace/table"
	"gomr/dfs/replica"
)

// Recovered describes a namespace that was rebuilt.
type Recovered struct {
	Identity replica.Identity
	// Time is that of the newest snapshot that was used. Later changes are lost.
	Time         time.Time
	Files, Bytes int64
	// Problems has a sentence for each damaged copy that was passed over, and for newer changes that could not be used.
	Problems []string
}

// Sound reports whether dir has a namespace that opens, and that none of these
// stores proves to be out of date. One that is in use, or of a newer format, is sound.
func Sound(dir string, stores []replica.Info) bool {
	err := table.Inspect(filepath.Join(dir, fileName), func(tx *table.Tx) error {
		self := parse[selfRecord](tx.Local.Get([]byte{keySelf}))
		last, _ := tx.Versions()
		ahead := func(info replica.Info) bool {
			return info.Cluster == self.Cluster && (info.Epoch > self.Epoch || info.Snapshot > last.Sequence)
		}
		ours := func(info replica.Info) bool { return info.Cluster == self.Cluster }
		if self.Outdated != "" || slices.ContainsFunc(stores, ahead) || len(stores) > 0 && !slices.ContainsFunc(stores, ours) {
			return ErrOutOfDate
		}
		for id, value := range tx.Local.Scan([]byte{keyLease}, nil) {
			_, _ = parseTicket(id), parse[leaseRecord](value)
		}
		for key, value := range tx.Shared.Scan(nil, nil) {
			if err := validChange(key, value); err != nil {
				return err
			}
		}
		return nil
	})
	return err == nil || mustStay(err)
}

func mustStay(err error) bool {
	return errors.Is(err, table.ErrInUse) || errors.Is(err, table.ErrNewer)
}

// Recover writes a new namespace in dir from the stores' newest snapshots, and
// raises their epoch, so that no older namespace can use them. Any old one in
// dir is set aside. Unfinished files and locks are not recovered.
func Recover(ctx context.Context, dir string, stores []*replica.Client) (Recovered, error) {
	file := filepath.Join(dir, fileName)
	if err := table.Inspect(file, func(*table.Tx) error { return nil }); mustStay(err) {
		return Recovered{}, err
	}
	who, err := nextIdentity(ctx, stores)
	if err != nil {
		return Recovered{}, err
	}
	work := filepath.Join(dir, "recovering")
	if err := errors.Join(os.RemoveAll(work), os.MkdirAll(work, 0o700)); err != nil {
		return Recovered{}, err
	}
	defer func() { _ = os.RemoveAll(work) }()
	recovered, err := rebuild(ctx, work, who, stores)
	if err != nil {
		return Recovered{}, err
	}
	err = os.Rename(file, file+".replaced-"+time.Now().UTC().Format(trashLayout))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.Rename(filepath.Join(work, fileName), file)
	}
	if err := errors.Join(err, table.SyncDir(dir), table.SyncDir(filepath.Dir(dir))); err != nil {
		return Recovered{}, err
	}
	for _, store := range stores {
		if err := store.Adopt(ctx, who); err != nil {
			recovered.Problems = append(recovered.Problems, fmt.Sprintf("a host learns of the recovery only when it joins: %v", err))
		}
	}
	return recovered, nil
}

func nextIdentity(ctx context.Context, stores []*replica.Client) (who replica.Identity, err error) {
	var first replica.Info
	for i, store := range stores {
		info, err := store.Info(ctx)
		if err != nil {
			return who, err
		}
		if i == 0 {
			first = info
		}
		if info.Cluster != first.Cluster {
			return who, fmt.Errorf("the hosts hold the data of two clusters, %q (id %s) and %q (id %s); name only the hosts of one",
				first.Name, first.Cluster, info.Name, info.Cluster)
		}
		who = replica.Identity{Cluster: info.Cluster, Epoch: max(who.Epoch, info.Epoch+1)}
	}
	return who, nil
}

func rebuild(ctx context.Context, work string, who replica.Identity, stores []*replica.Client) (Recovered, error) {
	chain, err := snapshot.Fetch(ctx, stores, work, validChange)
	if err != nil {
		return Recovered{}, err
	}
	db, err := table.Open(filepath.Join(work, fileName), func(tx *table.Tx) { begin(tx, who) })
	if err != nil {
		return Recovered{}, err
	}
	var total counts
	if err = chain.Load(db); err == nil {
		err = db.View(func(tx *table.Tx) error {
			total = tree{Tx: tx}.counts()
			return nil
		})
	}
	return Recovered{who, chain.Time, total.files, total.bytes, chain.Problems}, errors.Join(err, db.Close())
}
