package streaming

// Counters holds totals by group and name.
type Counters map[string]map[string]int64

// Add adds n to a counter, which exists from then on even at 0.
func (c Counters) Add(group, name string, n int64) {
	if c[group] == nil {
		c[group] = map[string]int64{}
	}
	c[group][name] += n
}

// Merge adds all of other's counters.
func (c Counters) Merge(other Counters) {
	for group, counters := range other {
		for name, n := range counters {
			c.Add(group, name, n)
		}
	}
}

// MaxCounters is how many counters of their own a job's programs may have.
// Further names are ignored, with a warning.
const MaxCounters = 10_000

// The groups of the counters that gomr keeps, under Hadoop's names.
const (
	FrameworkGroup = "Map-Reduce Framework"
	InputGroup     = "File Input Format Counters "
	OutputGroup    = "File Output Format Counters "
)

// The counters of FrameworkGroup.
const (
	MapInputRecords      = "Map input records"
	MapOutputRecords     = "Map output records"
	MapOutputBytes       = "Map output bytes"
	MapOutputStoredBytes = "Map output materialized bytes"
	LongLinesDropped     = "Long lines dropped"
	BadRecordsSkipped    = "Bad records skipped"
	CombineInputRecords  = "Combine input records"
	CombineOutputRecords = "Combine output records"
	ReduceInputGroups    = "Reduce input groups"
	ReduceInputRecords   = "Reduce input records"
	ReduceShuffleBytes   = "Reduce shuffle bytes"
	ReduceOutputRecords  = "Reduce output records"
)

// The counters of InputGroup and OutputGroup.
const (
	BytesRead    = "Bytes Read"
	BytesWritten = "Bytes Written"
)
