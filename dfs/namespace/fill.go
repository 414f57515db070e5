package namespace

import (
	"crypto/rand"
	"fmt"

	"gomr/dfs/chunk"
	"gomr/dfs/repair"
)

// Fill makes files under dir for a benchmark, a thousand to a folder, far faster
// than calls can. If size is not 0, each has one chunk, which no store holds.
func (s *Server) Fill(dir string, files int, size int64) error {
	const perFolder = 1000
	replication := s.settings().Replication
	for first := 0; first < files; first += perFolder {
		err := s.update(func(t tree) error {
			for number := first; number < min(first+perFolder, files); number++ {
				r, err := parsePath(fmt.Sprintf("%s/%04d/file-%07d", dir, first/perFolder, number))
				if err != nil {
					return err
				}
				name, err := t.makeParents(r)
				if err == nil {
					err = t.vacant(name)
				}
				if err != nil {
					return err
				}
				var chunks []repair.Chunk
				if size > 0 {
					chunks = append(chunks, repair.Chunk{ID: chunk.ID(rand.Text()), Size: size, Replication: replication})
				}
				t.addFile(name, replication, chunks)
				t.Then(func() { s.warden.Want(chunks...) })
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
