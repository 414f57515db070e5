package frame

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"gomr/conf"
)

// BenchmarkDecodeLines reads lines whose lengths vary around a mean.
func BenchmarkDecodeLines(b *testing.B) {
	for _, mean := range []int{7, 16, 28, 40, 100, 200, 400} {
		b.Run(fmt.Sprint(mean, " bytes"), func(b *testing.B) {
			const lines = 200_000
			random := rand.New(rand.NewPCG(1, 2))
			var stream []byte
			for range lines {
				key := 1 + random.IntN(7)
				stream = fmt.Appendf(stream, "%0*d\t%0*d\n", key, 0, mean-6, 1)
			}
			b.SetBytes(int64(len(stream)))
			for b.Loop() {
				d := NewDecoder(bytes.NewReader(stream), conf.Framing{Separator: "\t", KeyFields: 1}, 1<<20)
				for _, err := d.Next(); err == nil; _, err = d.Next() {
					continue
				}
				d.Close()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/lines, "ns/line")
		})
	}
}
