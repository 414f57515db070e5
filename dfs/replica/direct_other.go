//go:build !linux

package replica

const directFlag = 0
