package pinnedpool

import (
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Unlimited stands for a limit that is not set or not known.
const Unlimited = -1

// Limits is what the system says about pinning. None of it decides: some drivers pin past
// RLIMIT_MEMLOCK, and some systems refuse within it. Only a real allocation tells.
type Limits struct {
	MemlockBytes        int64 `json:"memlock_limit_bytes"`    // RLIMIT_MEMLOCK, or Unlimited
	IPCLock             bool  `json:"cap_ipc_lock"`           // the capability that lifts it
	CgroupHeadroomBytes int64 `json:"cgroup_headroom_bytes"`  // or Unlimited
	AvailableBytes      int64 `json:"available_memory_bytes"` // of the host, or Unlimited
}

// Preflight reads the limits of the process.
func Preflight() Limits {
	l := readLimits(os.DirFS("/"))
	var memlock unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &memlock) == nil && memlock.Cur < math.MaxInt64 {
		l.MemlockBytes = int64(memlock.Cur)
	}
	return l
}

// FreeBytes returns the host memory that the process can still take, or 2 GiB if nothing is known.
func (l Limits) FreeBytes() int64 {
	if free := tighter(l.CgroupHeadroomBytes, l.AvailableBytes); free != Unlimited {
		return free
	}
	return 2 << 30
}

func tighter(a, b int64) int64 {
	if a == Unlimited || b == Unlimited {
		return max(a, b)
	}
	return min(a, b)
}

func readLimits(root fs.FS) Limits {
	const capIPCLock = 14
	l := Limits{MemlockBytes: Unlimited, AvailableBytes: Unlimited, CgroupHeadroomBytes: cgroupHeadroom(root)}
	if kib, err := strconv.ParseInt(field(root, "proc/meminfo", "MemAvailable:"), 10, 64); err == nil {
		l.AvailableBytes = kib << 10
	}
	capabilities, _ := strconv.ParseUint(field(root, "proc/self/status", "CapEff:"), 16, 64)
	l.IPCLock = capabilities>>capIPCLock&1 != 0
	return l
}

// cgroupHeadroom returns the least room in the process's memory cgroup and its ancestors, version 1
// or 2. Inactive file pages count as room, since the kernel reclaims them first.
func cgroupHeadroom(root fs.FS) int64 {
	room := int64(Unlimited)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 {
			continue
		}
		mount, limitFile, usageFile, cacheKey := "sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"
		if strings.Contains(parts[1], "memory") {
			mount, limitFile, usageFile, cacheKey = "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
		} else if parts[1] != "" {
			continue
		}
		for group := path.Join("/", parts[2]); ; group = path.Dir(group) {
			number := func(file, key string) (int64, error) {
				return strconv.ParseInt(field(root, path.Join(mount, group, file), key), 10, 64)
			}
			// No limit reads "max" in version 2, and as nearly 2^63 in version 1.
			if limit, err := number(limitFile, ""); err == nil && limit < 1<<62 {
				usage, _ := number(usageFile, "")
				cache, _ := number("memory.stat", cacheKey)
				room = tighter(room, max(limit-max(usage-cache, 0), 0))
			}
			if group == "/" {
				break
			}
		}
	}
	return room
}

// field returns the word after key in a file, or the first word if key is empty.
func field(root fs.FS, name, key string) string {
	text, _ := fs.ReadFile(root, name)
	previous := ""
	for word := range strings.FieldsSeq(string(text)) {
		if previous == key {
			return word
		}
		previous = word
	}
	return ""
}
