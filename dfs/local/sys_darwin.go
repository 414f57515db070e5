package local

import (
	"os"

	"golang.org/x/sys/unix"
)

func renameExclusive(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

func startWriteBack(*os.File, int64, int64) {}

func dropCached(*os.File, int64, int64) {}
