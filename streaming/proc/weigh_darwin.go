package proc

import "github.com/shirou/gopsutil/v3/process"

// Without cgo there is only the resident size, which would count mapped files against a program.
const canWeigh = false

func weigh([]*process.Process, int64) int64 { return 0 }
