package namespace

import (
	"context"
	"syscall"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

const listPageSize = 4096

func (t tree) stat(path string) (Entry, error) {
	s, err := t.find(path)
	return s.entry(s.route.name()), err
}

// after returns the least name that follows one, since no name holds NUL.
func after(name string) []byte { return append([]byte(name), 0) }

func (t tree) list(request listRequest) (page listPage, err error) {
	s, err := t.find(request.Path)
	if err != nil {
		return page, err
	}
	if !s.isDir() {
		return page, syscall.ENOTDIR
	}
	for name, value := range t.Shared.Scan(s.inode.key(keyEntry, ""), after(request.After)) {
		if page.More = len(page.Entries) == listPageSize; page.More {
			break
		}
		page.Entries = append(page.Entries, parseNode(value).entry(string(name)))
	}
	return page, nil
}

func (t tree) layout(request rangeRequest) (Layout, error) {
	s, err := t.find(request.Path)
	switch {
	case err != nil:
		return Layout{}, err
	case s.isDir():
		return Layout{}, syscall.EISDIR
	case request.Offset < 0:
		return Layout{}, because(syscall.EINVAL, "the offset %d is negative", request.Offset)
	}
	layout := Layout{Entry: s.entry(s.route.name())}
	if request.Length == 0 || request.Offset >= s.size {
		return layout, nil
	}
	for end, value := range t.Shared.Scan(s.inode.key(keyChunk, ""), appendInt(nil, request.Offset+1)) {
		c := parseChunk(value)
		offset := intAt(end, 0) - c.Size
		if request.Length > 0 && offset-request.Offset >= request.Length {
			break
		}
		layout.Chunks = append(layout.Chunks, Chunk{ID: c.ID, Offset: offset, Size: c.Size})
	}
	return layout, nil
}

func (s *Server) locate(ctx context.Context, request rangeRequest) (Layout, error) {
	layout, err := viewing(s, tree.layout)(ctx, request)
	for i := 0; err == nil && i < len(layout.Chunks); i++ {
		layout.Chunks[i].Places, err = s.places(ctx, layout.Chunks[i].ID)
	}
	return layout, err
}

// places waits for the stores' inventories rather than say that there are none.
func (s *Server) places(ctx context.Context, id chunk.ID) ([]replica.Place, error) {
	if places := s.warden.Locate(id); len(places) > 0 {
		return places, nil
	}
	err := s.warden.Ready(ctx)
	return s.warden.Locate(id), err
}

func (s *Server) away(_ context.Context, id chunk.ID) ([]string, error) {
	return s.warden.Health(id).Away, nil
}

func (s *Server) suspect(_ context.Context, request suspicion) (none, error) {
	s.warden.Suspect(request.Chunk, request.Store)
	return none{}, nil
}

func (s *Server) space(context.Context, none) (Space, error) {
	config := s.settings()
	space := Space{Replication: config.Replication, ChunkSize: config.ChunkSize, TrashExpiry: config.TrashExpiry}
	for _, member := range s.warden.Stores() {
		if info := member.Info; member.Live {
			space.Stores = append(space.Stores, StoreSpace{member.Host, member.Store, info.Capacity, info.Used, info.Free})
		}
	}
	return space, nil
}
