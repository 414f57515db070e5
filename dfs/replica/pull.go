package replica

import (
	"context"
	"fmt"
	"strings"

	"gomr/dfs/chunk"
	"gomr/internal/rpc"
)

// Pull is as [Client.Pull]. reach leads to the places.
func (s *Store) Pull(ctx context.Context, id chunk.ID, from []Place, reach func(agent chunk.Holder) *rpc.Client) error {
	k := key{id: id}
	if _, ok := s.find(k); ok && s.verify(id) == nil {
		return nil
	}
	w, err := s.create(ctx, k, 0)
	if err != nil {
		return err
	}
	defer w.Discard()
	// Each source goes on where the last failed, so copies that are damaged in different blocks make a whole one.
	causes := make([]string, len(from))
	for i, stuck := 0, 0; stuck < len(from); i = (i + 1) % len(from) {
		before := w.sums.Size()
		body, err := NewClient(reach(from[i].Agent)).Read(ctx, id, before, toEnd)
		if err == nil {
			err = w.take(body)
			_ = body.Close()
		}
		switch {
		case err == nil:
			return w.Commit()
		case w.err != nil:
			return w.err
		case w.sums.Size() > before:
			stuck = 0
		}
		stuck++
		causes[i] = fmt.Sprintf("; %s: %v", from[i].Host, err)
	}
	return fmt.Errorf("no host could give %v%s", k, strings.Join(causes, ""))
}
