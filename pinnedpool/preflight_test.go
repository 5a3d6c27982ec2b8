package pinnedpool

import (
	"testing"
	"testing/fstest"
)

func TestReadLimits(t *testing.T) {
	const meminfo = "MemTotal: 900 kB\nMemAvailable:  8 kB\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  Limits
		free  int64
	}{
		"nothing known": {nil, Limits{Unlimited, false, Unlimited, Unlimited}, 2 << 30},
		"version 2, limited by an ancestor": {map[string]string{
			"proc/meminfo":                     meminfo,
			"proc/self/status":                 "CapPrm:\t0\nCapEff:\t0000000000004000\n",
			"proc/self/cgroup":                 "0::/a/b\n",
			"sys/fs/cgroup/a/b/memory.max":     "max\n",
			"sys/fs/cgroup/a/memory.max":       "5000\n",
			"sys/fs/cgroup/a/memory.current":   "3000\n",
			"sys/fs/cgroup/a/memory.stat":      "active_file 7\ninactive_file 500\n",
			"sys/fs/cgroup/a/b/memory.current": "1\n",
		}, Limits{Unlimited, true, 2500, 8192}, 2500},
		"version 1, in a container": {map[string]string{
			"proc/meminfo":     meminfo,
			"proc/self/status": "CapEff:\t00000000a80425fb\n",
			"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/x\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "90000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "10000\n",
		}, Limits{Unlimited, false, 80000, 8192}, 8192},
		"version 1, no limit": {map[string]string{
			"proc/meminfo":     meminfo,
			"proc/self/cgroup": "4:memory:/\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
		}, Limits{Unlimited, false, Unlimited, 8192}, 8192},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := readLimits(root); got != c.want || got.FreeBytes() != c.free {
			t.Errorf("%s: got %+v and %d free, want %+v and %d", name, got, got.FreeBytes(), c.want, c.free)
		}
	}
}
