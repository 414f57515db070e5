// Package replica keeps one host's durable replicas of chunks, and serves them.
//
// A replica is acknowledged, and listed, only once its bytes and then its name
// have been synced, so after any crash it is whole or absent. None is removed
// but by Delete, or by a newer one of the same id. A store scrubs its replicas
// in the background, and tells of those that it or a reader finds damaged or
// gone; what to do about them is for the head to decide.
//
// # Format, version 1
//
// A store is one or more data folders, each of mode 0700, which hold:
//
//	gomr-store.json                whose the folder is
//	gomr-store.lock                empty; flock(2) keeps out a second process
//	scrub                          the id of the replica that was last scrubbed; only a hint
//	replicas/SHELF/ID.SIZE         a replica
//	snapshots/NAME.SIZE.SEQUENCE   a snapshot
//
// gomr-store.json is an object with the number "version" (of all this layout),
// the strings "store" (the same in all of a store's folders), "cluster" (its id)
// and "name" (the cluster's), and the number "epoch". Where the folders' epochs
// differ, the highest holds. A folder without that file is taken only if it is
// empty but for lost+found and the files of an earlier try.
//
// Replicas and snapshots are files in the format of package chunk. ID and NAME
// are 1 to 100 ASCII letters, digits, hyphens and underscores. SIZE, which is the
// length of the data, SEQUENCE and SHELF are decimal with no leading zero. A
// replica may be on any shelf of any folder: one shelf takes all that are new
// until it has a few thousand, so that they share its syncs. If there are two
// files of one ID either may be used, and of one NAME, the higher SEQUENCE.
//
// A file whose name ends in .tmp is unfinished, and is removed when the store is
// opened. Any other file is left alone.
package replica
