package conf

// Settings say where and with how much a job runs. They never change its result.
type Settings struct {
	// Home is the absolute folder of job records.
	Home string
	// Scratch is the absolute folder under which each run keeps its work
	// folders and shuffle data.
	Scratch string
	// Slots is the number of tasks at once; 0 is one per core.
	Slots int
	// Memory bounds, in bytes, gomr's buffers over all slots; at 0 the agent
	// picks it from the host's memory.
	Memory int64
}
