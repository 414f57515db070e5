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

// BenchmarkCopy decodes and encodes the same 100-byte records in each framing.
func BenchmarkCopy(b *testing.B) {
	const records = 200_000
	for name, c := range map[string]struct {
		framing conf.Framing
		format  string
	}{
		"lines":   {tabLines, "%010d\t%088d\n"},
		"values":  {exact, "%010d\t%088d\n"},
		"msgpack": {msgpackFraming, "\x92\xaa%010d\xd9\x58%088d"},
	} {
		b.Run(name, func(b *testing.B) {
			stream := bytes.Repeat(fmt.Appendf(nil, c.format, 1, 2), records)
			e := NewEncoder(c.framing)
			for b.Loop() {
				d := NewDecoder(bytes.NewReader(stream), c.framing, 1<<20)
				for batch, err := d.Next(); err == nil; batch, err = d.Next() {
					if _, err := e.Encode(batch); err != nil {
						b.Fatal(err)
					}
				}
				d.Close()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/records, "ns/record")
		})
	}
}
