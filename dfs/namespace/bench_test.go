package namespace

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"gomr/dfs/replica"
)

func BenchmarkOpenAMillionFiles(b *testing.B) {
	dir := b.TempDir()
	server := must(Open(dir, Config{}))
	check(b, errors.Join(server.Fill("/data", 1_000_000, 1000), server.Close()))
	for b.Loop() {
		server = must(Open(dir, Config{}))
		check(b, server.Close())
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	runtime.KeepAlive(server)
	b.ReportMetric(float64(memory.HeapAlloc>>20), "heap-MiB")
}

// BenchmarkSmallFiles has 32 writers create and commit files, and leaves out their data.
func BenchmarkSmallFiles(b *testing.B) {
	c := newCluster(b, 1, Config{})
	c.config.pace = 0
	c.restart()
	client := c.client()
	var number atomic.Int64
	b.SetParallelism(max(1, 32/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			draft := must(client.Create(b.Context(), fmt.Sprint("/user/ann/files/", number.Add(1)), 0, Placement{Size: 100}))
			must(draft.Commit(b.Context(), []Written{{draft.First.ID, 100, []replica.StoreID{c.hosts[0].Store}}}))
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "files/s")
}
