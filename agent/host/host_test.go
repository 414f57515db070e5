package host

import (
	"runtime"
	"testing"
	"testing/fstest"

	"gomr/conf"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

func limited(files map[string]string) Limits {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	limits := Limits{Cores: 16, Memory: 64 * gib}
	limits.applyCgroups(root)
	return limits
}

func TestCgroups(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  Limits
	}{
		"none": {nil, Limits{Cores: 16, Memory: 64 * gib}},
		"v2, limited by ancestors": {map[string]string{
			"proc/self/cgroup":                    "0::/job:1/step",
			"sys/fs/cgroup/job:1/step/memory.max": "max",
			"sys/fs/cgroup/job:1/step/cpu.max":    "max 100000",
			"sys/fs/cgroup/job:1/memory.max":      "2147483648",
			"sys/fs/cgroup/cpu.max":               "250000 100000",
			"sys/fs/cgroup/other/memory.max":      "1",
		}, Limits{Cores: 3, Memory: 2 * gib}},
		"v2, throttled": {map[string]string{
			"proc/self/cgroup":          "0::/",
			"sys/fs/cgroup/memory.high": "1073741824",
			"sys/fs/cgroup/cpu.max":     "1000 100000",
		}, Limits{Cores: 1, Memory: gib}},
		"v1, in a container": {map[string]string{
			"proc/self/cgroup":                           "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "536870912",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us":         "200000",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us":        "100000",
		}, Limits{Cores: 2, Memory: 512 * mib}},
		"v1, unlimited": {map[string]string{
			"proc/self/cgroup": "4:memory:/a\n3:cpu:/",
			"sys/fs/cgroup/memory/a/memory.limit_in_bytes": "9223372036854771712",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us":           "-1",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us":          "100000",
		}, Limits{Cores: 16, Memory: 64 * gib}},
	} {
		if got := limited(c.files); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func FuzzCgroups(f *testing.F) {
	f.Add("0::/../a\n1:cpu,memory:b", "9223372036854775807 1")
	f.Fuzz(func(t *testing.T, groups, limit string) {
		got := limited(map[string]string{"proc/self/cgroup": groups, "sys/fs/cgroup/cpu.max": limit, "sys/fs/cgroup/memory.max": limit})
		if got.Cores < 1 || got.Cores > 16 || got.Memory < 1 || got.Memory > 64*gib {
			t.Errorf("got %+v", got)
		}
	})
}

func TestShare(t *testing.T) {
	for name, c := range map[string]struct {
		files    int
		settings conf.Settings
		want     Shares
	}{
		"defaults":       {1048, conf.Settings{}, Shares{8, 512 * mib, 128, 12 * gib}},
		"as asked":       {1048, conf.Settings{Slots: 16, Memory: gib}, Shares{16, 64 * mib, 64, 15 * gib}},
		"little memory":  {1048, conf.Settings{Memory: 40 * mib}, Shares{2, 20 * mib, 512, 16*gib - 40*mib}},
		"too little":     {1048, conf.Settings{Memory: 1}, Shares{1, 16 * mib, 1024, 16*gib - 16*mib}},
		"all the memory": {1048, conf.Settings{Memory: 32 * gib}, Shares{8, 4 * gib, 128, 8 * gib}},
		"few files":      {128, conf.Settings{}, Shares{2, 2 * gib, 52, 12 * gib}},
		"very few files": {40, conf.Settings{}, Shares{1, 4 * gib, 16, 12 * gib}},
	} {
		if got := (Limits{Cores: 8, Memory: 16 * gib, OpenFiles: c.files}).Share(c.settings); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestProbe(t *testing.T) {
	got, err := Probe()
	if err != nil || got.Cores < 1 || got.Cores > runtime.NumCPU() || got.Memory < 16*mib || got.OpenFiles < 20 {
		t.Errorf("got %+v, %v", got, err)
	}
}
