package namespace

import (
	"crypto/rand"
	"fmt"
	"syscall"

	"gomr/dfs/chunk"
	"gomr/dfs/repair"
)

// Fill makes files under dir for a benchmark, a thousand to a new folder, far
// faster than calls can. If size is not 0, each has one chunk, which no store holds.
func (s *Server) Fill(dir string, files int, size int64) error {
	const perFolder = 1000
	for first := 0; first < files; first += perFolder {
		err := s.update(func(t tree) error {
			return t.fill(fmt.Sprintf("%s/%04d", dir, first/perFolder), min(perFolder, files-first), size)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t tree) fill(dir string, files int, size int64) error {
	if _, err := t.find(dir); err == nil {
		return at(dir, syscall.EEXIST)
	}
	if _, err := t.mkdir(dir); err != nil {
		return err
	}
	folder, err := t.find(dir)
	if err != nil {
		return err
	}
	var chunks []repair.Chunk
	for number := range files {
		file := t.newFile(size, t.server.settings().Replication)
		t.Shared.Put(folder.inode.key(keyEntry, fmt.Sprintf("file-%03d", number)), file.encode())
		if size > 0 {
			chunks = append(chunks, repair.Chunk{ID: chunk.ID(rand.Text()), Size: size, Replication: file.replication})
			t.putChunks(file.inode, chunks[number:])
		}
	}
	t.Then(func() { t.server.warden.Want(chunks...) })
	return nil
}
