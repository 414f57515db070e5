package shuffle

// Samples are some of a Sorter's keys, spread evenly over the bytes of its
// records. Which they are depends on the records alone, not on any limit.
type Samples struct {
	Keys [][]byte
	// Stride is how many bytes of frames each key stands for.
	Stride int64
}
