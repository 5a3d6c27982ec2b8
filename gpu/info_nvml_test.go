//go:build cgo && linux && !nonvml

package gpu

import (
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// fakeNVMLDevice answers the calls that readFrom makes.
type fakeNVMLDevice struct {
	nvml.Device
	name string
	load nvml.Return
}

func (d fakeNVMLDevice) GetName() (string, nvml.Return) { return d.name, nvml.SUCCESS }

func (d fakeNVMLDevice) GetUtilizationRates() (nvml.Utilization, nvml.Return) {
	return nvml.Utilization{Gpu: 37}, d.load
}

func (fakeNVMLDevice) GetMemoryInfo() (nvml.Memory, nvml.Return) {
	return nvml.Memory{Free: 1000}, nvml.SUCCESS
}

func TestNVMLMatchesByUUID(t *testing.T) {
	devices := map[string]nvml.Device{
		"GPU-a": fakeNVMLDevice{name: "whole"},
		"MIG-b": fakeNVMLDevice{name: "slice", load: nvml.ERROR_NOT_SUPPORTED},
	}
	read := func(uuid string) (info Info, ok bool) {
		ok = readFrom(func(uuid string) (nvml.Device, nvml.Return) {
			if d := devices[uuid]; d != nil {
				return d, nvml.SUCCESS
			}
			return nil, nvml.ERROR_NOT_FOUND
		}, func() (string, nvml.Return) { return "580.1", nvml.SUCCESS }, &info, uuid)
		return info, ok
	}
	if info, ok := read("a"); !ok || info.Model != "whole" || info.FreeBytes != 1000 || *info.Utilization != 37 || info.Driver != "580.1" {
		t.Errorf("a whole GPU: %+v, %v", info, ok)
	}
	if info, ok := read("b"); !ok || info.UUID != "MIG-b" || info.Model != "slice" || info.Utilization != nil {
		t.Errorf("a MIG instance: %+v, %v", info, ok)
	}
	if info, ok := read("c"); ok || info != (Info{}) {
		t.Errorf("an unknown GPU: %+v, %v", info, ok)
	}
}
