package petsc

import (
	"testing"

	"github.com/amgsrv/amgsrv/internal/emu"
)

func TestPlainExample(t *testing.T) {
	out, _ := run(t, 0, nil, program(t, "plain"), "16")
	requireCount(t, out, "converged after", 1)
}

func TestPlainExampleWithDevicePointersOnTwoRanks(t *testing.T) {
	out, _ := run(t, 2, emu.Load(t, 2).Env(), program(t, "plain_mpi"), "8", "device")
	requireCount(t, out, "partition 0: gpu0", 1)
	requireCount(t, out, "partition 1: gpu1", 1)
}

func TestAPI(t *testing.T) {
	check := program(t, "check_api")
	for _, name := range []string{"solves", "mistakes"} {
		run(t, 1, nil, check, name)
		run(t, 3, nil, check, name)
	}
	run(t, 1, nil, check, "hostile_host")
}

func TestDevicePointers(t *testing.T) {
	check := program(t, "check_api")
	run(t, 1, emu.Load(t, 1).Env(), check, "gpu")
	two := emu.Load(t, 2).Env()
	run(t, 3, two, check, "gpu")
	// Vectors that are not on the solver's device pass through the host.
	run(t, 1, two, check, "gpu1")
	run(t, 2, two, check, "gpu0,cpu")
}
