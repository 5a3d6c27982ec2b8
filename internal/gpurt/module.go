package gpurt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/amgsrv/amgsrv/internal/gpucode/archive"
	"github.com/amgsrv/amgsrv/internal/gpurt/cuda"
)

// A kernel is loaded when it is first launched or recorded. The driver may then wait for the
// context's work, which is safe because none of it waits for the host. A capture loads nothing:
// it issues a recording, which holds its functions.

// Images returns a module that holds a kernel: as machine code for an architecture such as 90, if
// there is any, and as PTX. All queues of a process must mean the same kernel by one name.
type Images func(kernel string, architecture int) (cubin, ptx []byte, err error)

// module is a kernel loaded into one context.
type module struct {
	handle   cuda.Module
	function cuda.Function
	native   bool   // from machine code
	image    []byte // kept, since the driver loads lazily and does not promise to copy it
}

// Load loads a kernel ahead of its first launch.
func (q *Queue) Load(kernel string) { q.function(kernel) }

func (q *Queue) function(kernel string) cuda.Function {
	if f, ok := q.functions[kernel]; ok {
		return f
	}
	m, err := q.ctx.module(q.config.Images, kernel)
	if errors.Is(err, cuda.OutOfMemory) { // others have taken the reserve that deviceRoom leaves
		q.shrink()
		q.ctx.gpu.reclaim()
		m, err = q.ctx.module(q.config.Images, kernel)
	}
	q.check(err)
	q.functions[kernel] = m.function
	return m.function
}

// ProbeKernel loads a kernel on a GPU, and reports whether the driver took it as machine code.
func ProbeKernel(ordinal int, images Images, kernel string) (native bool, err error) {
	err = visit(ordinal, func(c *context) error {
		m, err := c.module(images, kernel)
		native = m.native
		return c.gpu.explain(err)
	})
	return native, err
}

// module loads a kernel once. The context must be current.
func (c *context) module(images Images, kernel string) (module, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m, ok := c.modules[kernel]; ok {
		return m, nil
	}
	m, err := c.loadEither(images, kernel)
	if err != nil {
		return m, fmt.Errorf("loading kernel %s: %w", kernel, err)
	}
	c.modules[kernel] = m
	return m, nil
}

// loadEither takes the PTX where there is no machine code, or the driver refuses it.
func (c *context) loadEither(images Images, kernel string) (module, error) {
	architecture := 10*c.gpu.properties.Major + c.gpu.properties.Minor
	cubin, ptx, err := images(kernel, architecture)
	if err != nil {
		return module{}, err
	}
	if len(cubin) > 0 {
		m, err := c.load(cubin, kernel)
		m.function.Early = archive.StartsEarly(ptx, architecture)
		if m.native = err == nil; m.native || errors.Is(err, cuda.OutOfMemory) || cuda.Sticky(err) {
			return m, err
		}
	}
	return c.load(slices.Concat(ptx, []byte{0}), kernel)
}

// load takes both of the driver's steps, since either may be the one that puts the code on the GPU.
func (c *context) load(image []byte, kernel string) (module, error) {
	handle, err := c.d.LoadModule(image)
	if err != nil {
		return module{}, err
	}
	f, err := c.d.Function(handle, kernel)
	if err != nil {
		_ = c.d.UnloadModule(handle) // the first error says more
		return module{}, err
	}
	return module{handle: handle, function: f, image: image}, nil
}
