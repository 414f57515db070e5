package footprint

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// Digest is the start of a SHA-256.
type Digest [16]byte

// DigestOf hashes plain data with all of its exported fields, as a message to an agent holds them.
func DigestOf(values ...any) Digest {
	data, err := msgpack.Marshal(values)
	if err != nil {
		panic(fmt.Sprintf("a fingerprint holds what is not plain data: %v", err))
	}
	return SumOf(data)
}

// SumOf hashes bytes.
func SumOf(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(sum[:])
}

// Unknowable returns a digest that no other run has.
func Unknowable() Digest { return DigestOf(rand.Text()) }

// Part is one thing that a task's result depends on.
type Part struct {
	// Name is what users know it as.
	Name string
	Sum  Digest
}
