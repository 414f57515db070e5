// Command fill gives a stopped cluster many files under /fill, each of one chunk that no host holds.
//
//	fill NAMES-FOLDER FILES
package main

import (
	"errors"
	"log"
	"os"
	"strconv"

	"gomr/dfs/namespace"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: fill NAMES-FOLDER FILES")
	}
	files, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	names, err := namespace.Open(os.Args[1], namespace.Config{})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(names.Fill("/fill", files, 1), names.Close()); err != nil {
		log.Fatal(err)
	}
}
