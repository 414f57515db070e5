// Command traffic is a mapper. It reads requests as lines of JSON, and prints
// the path and the size of each that succeeded.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
)

type request struct {
	Path   string `json:"path"`
	Status int    `json:"status"`
	Bytes  int64  `json:"bytes"`
}

func main() {
	in, out := bufio.NewScanner(os.Stdin), bufio.NewWriter(os.Stdout)
	in.Buffer(nil, math.MaxInt) // gomr limits a record's size
	for in.Scan() {
		var r request
		if json.Unmarshal(in.Bytes(), &r) != nil {
			fmt.Fprintln(os.Stderr, "reporter:counter:traffic,malformed lines,1")
		} else if r.Status == 200 {
			_, _ = fmt.Fprintf(out, "%s\t%d\n", r.Path, r.Bytes) // Flush reports the error
		}
	}
	if err := in.Err(); err != nil {
		log.Fatal(err)
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
