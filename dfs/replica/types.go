package replica

import (
	"gomr/dfs/chunk"
)

// StoreID names a store for as long as any of its folders lasts.
type StoreID string

// Identity says whose a store is.
type Identity struct {
	// Cluster is the cluster's id.
	Cluster string
	// Epoch grows each time that the cluster's namespace is recovered.
	Epoch int64
}

// Info describes a store as it is now.
type Info struct {
	Store StoreID
	Identity
	// Name is the cluster's.
	Name string
	// Free is how many more bytes it will take, Capacity the size of its
	// disks, and Used the bytes in its replicas.
	Free, Capacity, Used int64
	// Snapshot is the highest Sequence of its snapshots, or 0.
	Snapshot uint64
	// Faults has a sentence for each data folder that is out of use.
	Faults []string
}

// Place is where a replica can be read now.
type Place struct {
	Store StoreID
	Agent chunk.Holder
	Host  string
}

// Entry is a replica in a store's inventory.
type Entry struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads the tag

	ID   chunk.ID
	Size int64
	// Rotten says that it was found damaged. It stays until it is deleted or replaced.
	Rotten bool
}

// News is what a store has found out since its last.
type News struct {
	Info Info
	// Rotten replicas are damaged, and still in the inventory.
	Rotten []chunk.ID
	// Missing replicas have left the inventory other than by Delete: their file or their disk has gone.
	Missing []chunk.ID
	// Found replicas are sound again other than by a call: their disk has come back, or can be read after all.
	Found []Entry
}

// Snapshot describes a named blob that a store keeps for the namespace.
type Snapshot struct {
	Name     string
	Sequence uint64
	Size     int64
}

// Writer is a replica on its way to a store. It ends in Commit or Discard.
type Writer interface {
	Write(p []byte) (int, error)
	// Commit returns once the replica's bytes and its name are synced.
	Commit() error
	// Discard gives the replica up. After a Commit it does nothing.
	Discard()
}
