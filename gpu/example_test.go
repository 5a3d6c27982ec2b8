package gpu_test

import (
	"fmt"

	"github.com/amgsrv/amgsrv/gpu"
)

func ExampleList() {
	gpus, err := gpu.List()
	if err != nil {
		fmt.Println("no GPU:", err)
	}
	for _, g := range gpus {
		fmt.Printf("%s: %s, %d MiB free\n", g.Name, g.Model, g.FreeBytes>>20)
	}
}
