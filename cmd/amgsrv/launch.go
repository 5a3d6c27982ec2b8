//go:build !mpi

package main

import (
	"context"
	"fmt"
	"os"
)

// launch runs the program.
func launch(program func(context.Context) int) int {
	if launchedRanks() > 1 {
		fmt.Fprintln(os.Stderr, "note: this amgsrv was built without the tag mpi, so each process works alone")
	}
	return program(context.Background())
}
