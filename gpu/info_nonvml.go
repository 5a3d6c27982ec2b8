//go:build !cgo || !linux || nonvml

package gpu

// readNVML has nothing to add: NVML needs cgo. The tag nonvml leaves it out of a cgo build, whose
// NVML symbols would otherwise stay undefined until first use.
func readNVML(*Info, string) bool { return false }
