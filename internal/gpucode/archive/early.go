package archive

import (
	"bytes"
	"strings"
)

// earlyMark is what STARTS_EARLY of gpu/kernels/common.cuh leaves in the PTX.
const earlyMark = "/*starts early*/"

// StartsEarly reports whether a kernel's machine code waits for its predecessor itself, as CUDA's
// programmatic dependent launch requires.
func StartsEarly(ptx []byte, architecture int) bool {
	return architecture >= 90 && bytes.Contains(ptx, []byte(earlyMark))
}

// Specialised returns the PTX from which an architecture's machine code is made. A kernel that starts early
// has no non-coherent loads, since those need memory that stays the same from its start.
func Specialised(ptx []byte, architecture int) []byte {
	if !StartsEarly(ptx, architecture) {
		return ptx
	}
	return []byte(strings.NewReplacer(".target sm_70", ".target sm_90", "ld.global.nc.", "ld.global.",
		earlyMark, "griddepcontrol.launch_dependents; griddepcontrol.wait;").Replace(string(ptx)))
}
