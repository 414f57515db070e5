// Package export serves some of one machine's files to others: the submitter's
// inputs and stagings to its agents, and an agent's chunks to whoever needs them.
//
// A [Share] shows nothing but what it is told to allow. The server keeps no
// state for a client between calls, so one that vanishes leaves nothing behind.
//
// Where a host mounts the submitter's folders, the client from [NewSharedClient]
// uses them itself, but only on proof; an equal name proves nothing. For reading,
// the file that it has opened must have the inode, size, and times of modification
// and change that the server finds at that moment. For writing, each side must
// find in the staging a file with a random name that the other has just made,
// with the same owner. Nothing is ever written beside an input.
package export

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"gomr/dfs"
)

// The calls, each with its request and its reply.
const (
	callStat   = "export-stat"   // target -> dfs.Info
	callRead   = "export-read"   // reading -> a header, then the bytes
	callVacant = "export-vacant" // target -> nothing, if a file may be made there
	callWrite  = "export-write"  // target and the bytes -> nothing
	callMkdir  = "export-mkdir"  // target -> nothing
	callRemove = "export-remove" // target -> nothing
	callOffer  = "export-offer"  // target -> offer
	callAnswer = "export-answer" // answer -> whether it is the very same staging
)

type target struct{ Share, Path string }

type nothing struct{}

// reading asks for Length bytes from Offset, or as many as there are.
type reading struct {
	Target         target
	Offset, Length int64
	// Whole asks for no bytes of a file that has Length or more.
	Whole bool
	// Unless, if not nil, asks for no bytes of that very file.
	Unless *identity
}

// header describes the file that a reading has opened. It is sent as little-endian fields.
type header struct {
	Size, Seconds, Nanoseconds int64
	Mode                       fs.FileMode
	Inode                      uint64
	// Same is set if it is the file that the reading's Unless names.
	Same bool
}

func (h header) info(name string) dfs.Info {
	return dfs.Info{Name: name, Size: h.Size, Mode: h.Mode, ModTime: time.Unix(h.Seconds, h.Nanoseconds)}
}

// identity is what two hosts agree on if they have opened one file. Its device is not.
type identity struct {
	Inode                   uint64
	Size, Modified, Changed int64
}

// identify returns nil for a file that is none of the system's.
func identify(file dfs.File) *identity {
	var stat unix.Stat_t
	if system, ok := file.(interface{ Fd() uintptr }); !ok || unix.Fstat(int(system.Fd()), &stat) != nil {
		return nil
	}
	return &identity{Inode: stat.Ino, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}
}

// offer tells a client where a path that it may write lies, and names the file
// in the staging by which it can know that folder.
type offer struct{ Staging, Dir, Token string }

// answer says that the client has made a file in the staging, named by the token and then Suffix.
type answer struct {
	Target target
	Suffix string
}
