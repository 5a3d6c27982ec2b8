//go:build cgo && linux && !nonvml

package gpu

import (
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

var nvmlReady = sync.OnceValue(func() bool { return nvml.Init() == nvml.SUCCESS })

// readNVML adds NVML's details to info, and reports whether the free memory is among them.
func readNVML(info *Info, uuid string) bool {
	return nvmlReady() && readFrom(nvml.DeviceGetHandleByUUID, nvml.SystemGetDriverVersion, info, uuid)
}

// readFrom finds the GPU by its UUID, because NVML's index is not CUDA's ordinal.
func readFrom(find func(string) (nvml.Device, nvml.Return), version func() (string, nvml.Return), info *Info, uuid string) bool {
	for _, prefix := range []string{"GPU-", "MIG-"} {
		device, status := find(prefix + uuid)
		if status != nvml.SUCCESS {
			continue
		}
		info.UUID = prefix + uuid
		if driver, status := version(); status == nvml.SUCCESS {
			info.Driver = driver
		}
		if name, status := device.GetName(); status == nvml.SUCCESS {
			info.Model = name
		}
		if rates, status := device.GetUtilizationRates(); status == nvml.SUCCESS {
			info.Utilization = new(int(rates.Gpu))
		}
		memory, status := device.GetMemoryInfo()
		info.FreeBytes = int64(memory.Free)
		return status == nvml.SUCCESS
	}
	return false
}
