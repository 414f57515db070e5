package host

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// applyCgroups lowers the limits to those of the process's control groups, of
// either version, and of all their ancestors. root is the root of the file system.
func (l *Limits) applyCgroups(root fs.FS) {
	read := func(dir, name string) string {
		text, _ := fs.ReadFile(root, path.Join(dir, name)) // no file, no limit
		return strings.TrimSpace(string(text))
	}
	for line := range strings.SplitSeq(read("proc/self", "cgroup"), "\n") {
		fields := strings.SplitN(line, ":", 3)
		if len(fields) < 3 {
			continue
		}
		controllers, group := strings.Split(fields[1], ","), fields[2]
		if fields[1] == "" {
			for _, dir := range ancestry("sys/fs/cgroup", group) {
				l.limitMemory(read(dir, "memory.max"))
				l.limitMemory(read(dir, "memory.high"))
				quota, period, _ := strings.Cut(read(dir, "cpu.max"), " ")
				l.limitCores(quota, period)
			}
		}
		if slices.Contains(controllers, "memory") {
			for _, dir := range ancestry("sys/fs/cgroup/memory", group) {
				l.limitMemory(read(dir, "memory.limit_in_bytes"))
			}
		}
		if slices.Contains(controllers, "cpu") {
			for _, dir := range ancestry("sys/fs/cgroup/cpu", group) {
				l.limitCores(read(dir, "cpu.cfs_quota_us"), read(dir, "cpu.cfs_period_us"))
			}
		}
	}
}

// ancestry lists the folders of a group and its ancestors. In a container only
// the last may exist, as the container's own group is mounted there.
func ancestry(mount, group string) []string {
	var dirs []string
	for group = path.Join("/", group); group != "/"; group = path.Dir(group) {
		dirs = append(dirs, mount+group)
	}
	return append(dirs, mount)
}

func (l *Limits) limitMemory(bytes string) {
	if n, ok := positive(bytes); ok {
		l.Memory = min(l.Memory, n)
	}
}

func (l *Limits) limitCores(quota, period string) {
	q, hasQuota := positive(quota)
	p, hasPeriod := positive(period)
	if hasQuota && hasPeriod {
		l.Cores = int(min(int64(l.Cores), (q-1)/p+1)) // rounded up
	}
}

// positive parses a limit. "max", "-1" and "" all mean that there is none.
func positive(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n > 0
}
