package gpu

import "github.com/amgsrv/amgsrv/internal/gpurt"

// Info describes a GPU.
type Info struct {
	Name              string `json:"name"` // in the option devices: "gpu0"
	Model             string `json:"model"`
	UUID              string `json:"uuid"`
	ComputeCapability string `json:"compute_capability"`
	Multiprocessors   int    `json:"multiprocessors"`
	TotalBytes        int64  `json:"total_bytes"`
	// FreeBytes includes what this process keeps only in case it is needed again.
	FreeBytes int64 `json:"free_bytes"`
	// Utilization is the percentage of recent time in which a kernel ran. It is nil without NVML.
	Utilization *int `json:"utilization_percent,omitempty"`
	// Driver is the version of the NVIDIA driver. It is empty without NVML.
	Driver string `json:"driver,omitempty"`
	// Failed says why this process cannot use the GPU. It is empty if it can.
	Failed string `json:"failed,omitempty"`
}

// List describes the GPUs that CUDA_VISIBLE_DEVICES leaves visible, in CUDA's order.
// Where there is no driver or no GPU, the list is empty and the error says why.
func List() ([]Info, error) {
	count, err := gpurt.Count()
	if err != nil {
		return []Info{}, err
	}
	list := make([]Info, count)
	for ordinal := range list {
		p, err := gpurt.Describe(ordinal)
		if err != nil {
			return []Info{}, err
		}
		info := Info{Name: p.Name, Model: p.Model, UUID: "GPU-" + p.UUID, ComputeCapability: p.Capability(),
			Multiprocessors: p.Multiprocessors, TotalBytes: p.TotalBytes}
		// The driver tells the free memory only to a context, which itself takes time and memory.
		if readNVML(&info, p.UUID) {
			info.FreeBytes = min(info.FreeBytes+gpurt.Reclaimable(ordinal), info.TotalBytes)
		} else if p.Failure == nil {
			info.FreeBytes, _, p.Failure = gpurt.Memory(ordinal)
		}
		if p.Failure != nil {
			info.Failed, info.FreeBytes = p.Failure.Error(), 0
		}
		list[ordinal] = info
	}
	return list, nil
}
