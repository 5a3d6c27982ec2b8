package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/amgsrv/amgsrv/gpu/internal/stamp"
	"github.com/amgsrv/amgsrv/internal/gpucode/archive"
)

// compileAll leaves an archive for each family of modules, and no others.
func compileAll(modules map[string]string) error {
	families := map[string][]string{}
	for kernel := range modules {
		path := filepath.Join(stamp.Compiled, archive.File(kernel))
		families[path] = append(families[path], kernel)
	}
	for _, path := range stamp.Archives() {
		if families[path] == nil {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	paths := slices.Sorted(maps.Keys(families))
	errs, slots := make([]error, len(paths)), make(chan struct{}, runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for i, path := range paths {
		slots <- struct{}{}
		wg.Go(func() {
			errs[i] = compile(path, families[path], modules)
			<-slots
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// compile brings an archive up to date. It keeps the cubins of PTX that has not changed.
func compile(path string, kernels []string, modules map[string]string) (err error) {
	packed, _ := os.ReadFile(path) // one that is missing or damaged is made anew
	old, _ := archive.Unpack(packed)
	members := map[string][]byte{}
	for _, kernel := range kernels {
		ptx := []byte(modules[kernel])
		members[archive.PTX(kernel)] = ptx
		for _, architecture := range stamp.Architectures {
			name := archive.Cubin(kernel, architecture)
			if old[name] != nil && bytes.Equal(old[archive.PTX(kernel)], ptx) {
				members[name] = old[name]
			} else if members[name], err = assemble(ptx, architecture); err != nil {
				return fmt.Errorf("ptxas, for %s: %w", name, err)
			}
		}
	}
	if maps.EqualFunc(members, old, bytes.Equal) { // a new compressor alone rewrites nothing
		return nil
	}
	if packed, err = archive.Pack(members); err != nil {
		return err
	}
	return os.WriteFile(path, packed, 0o644)
}

// assemble returns machine code.
func assemble(ptx []byte, architecture int) ([]byte, error) {
	dir, err := os.MkdirTemp("", "ptxas")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	source, cubin := filepath.Join(dir, "kernel.ptx"), filepath.Join(dir, "kernel.cubin")
	if err := os.WriteFile(source, archive.Specialised(ptx, architecture), 0o644); err != nil {
		return nil, err
	}
	cmd := exec.Command(tool("ptxas"), fmt.Sprintf("-arch=sm_%d", architecture), source, "-o", cubin)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(cubin)
}
