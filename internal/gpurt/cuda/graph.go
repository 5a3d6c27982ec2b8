package cuda

import (
	"errors"
	"slices"
	"unsafe"
)

// Graph is an instantiated graph.
type Graph uintptr

// Chain adds nodes to a graph, each of which follows the one before. Unlike stream capture, this
// cannot be disturbed by what other threads do in the context. Its context must be current.
type Chain struct {
	d       *Driver
	context Context
	graph   *draft
	last    []uintptr // what the next node follows: sorted, and never changed in place
}

type draft struct {
	handle  uintptr
	flags   uintptr             // for its instantiation
	kernels map[uintptr]Context // the nodes that are kernels
}

// Fork returns a chain of the same graph that goes on from this point, in the given context.
func (c *Chain) Fork(in Context) *Chain { return &Chain{c.d, in, c.graph, c.last} }

// Join makes the chain's next node also follow the present ends of others.
func (c *Chain) Join(others ...*Chain) {
	last := slices.Clone(c.last)
	for _, other := range others {
		last = append(last, other.last...)
	}
	slices.Sort(last)
	c.last = slices.Compact(last)
}

// kernelNode is CUDA_KERNEL_NODE_PARAMS_v2.
type kernelNode struct {
	function    uintptr
	grid, block [3]uint32
	shared      uint32
	_           uintptr // kernelParams
	extra       *extra
	_, _        uintptr // kern, ctx
}

// copySide is the source or the destination in CUDA_MEMCPY3D_v2.
type copySide struct {
	_             [4]uintptr // x, y, z, level of detail
	memoryType    uint32
	_             uintptr // host
	address       Pointer
	_, _          uintptr // array, reserved
	pitch, height uintptr
}

// copyNode is CUDA_MEMCPY3D_v2.
type copyNode struct {
	src, dst             copySide
	width, height, depth uintptr
}

// zeroNode is CUDA_MEMSET_NODE_PARAMS.
type zeroNode struct {
	dst                Pointer
	pitch              uintptr
	value, elementSize uint32
	width, height      uintptr
}

// BuildGraph instantiates the chain that add describes, in the current context c.
func (d *Driver) BuildGraph(c Context, add func(*Chain) error) (g Graph, err error) {
	chain := &Chain{d: d, context: c, graph: &draft{kernels: map[uintptr]Context{}}}
	if err := d.call(cuGraphCreate, uintptr(unsafe.Pointer(&chain.graph.handle)), 0); err != nil {
		return 0, err
	}
	defer func() { _ = d.call(cuGraphDestroy, chain.graph.handle) }()
	if err := add(chain); err != nil {
		return 0, err
	}
	err = d.call(cuGraphInstantiateWithFlags, uintptr(unsafe.Pointer(&g)), chain.graph.handle, chain.graph.flags)
	return g, err
}

// Capture instantiates the work that issue puts in an idle stream, and in streams that it forks
// from that one and joins again. It is for libraries that take only streams. The capture is relaxed,
// so it forbids no call on any thread.
func (d *Driver) Capture(s Stream, issue func() error) (g Graph, err error) {
	const relaxed = 2 // CUstreamCaptureMode
	if err := d.call(cuStreamBeginCapture, uintptr(s), relaxed); err != nil {
		return 0, err
	}
	err = errors.New("the capture was abandoned")
	defer func() {
		var graph uintptr
		if ended := d.call(cuStreamEndCapture, uintptr(s), uintptr(unsafe.Pointer(&graph))); err == nil {
			err = ended
		}
		if err == nil {
			err = d.call(cuGraphInstantiateWithFlags, uintptr(unsafe.Pointer(&g)), graph, nodePriorities)
		}
		if graph != 0 {
			_ = d.call(cuGraphDestroy, graph)
		}
	}()
	return 0, issue()
}

// nodePriorities is CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.
const nodePriorities = 8

// add appends a node. The call for kernels takes no context, and ignores the last argument.
func (c *Chain) add(p proc, params unsafe.Pointer) error {
	var node uintptr
	var before *uintptr
	if len(c.last) > 0 {
		before = &c.last[0]
	}
	err := c.d.call(p, uintptr(unsafe.Pointer(&node)), c.graph.handle, uintptr(unsafe.Pointer(before)), uintptr(len(c.last)),
		uintptr(params), uintptr(c.context))
	c.last = []uintptr{node}
	return err
}

// Launch appends a kernel. An early one that follows a single kernel of its context may start before that ends.
func (c *Chain) Launch(k *Kernel) error {
	before := c.last
	early := k.Function.Early && len(before) == 1 && c.graph.kernels[before[0]] == c.context && c.d.address[cuGraphAddDependencies] != 0
	if early {
		c.last = nil
	}
	err := c.add(cuGraphAddKernelNode, unsafe.Pointer(&kernelNode{
		function: k.Function.handle, grid: [3]uint32{uint32(k.Grid), 1, 1}, block: [3]uint32{uint32(k.Block), 1, 1},
		shared: uint32(k.Shared), extra: k.extra(),
	}))
	if c.graph.kernels[c.last[0]] = c.context; err != nil || !early {
		return err
	}
	edge := [8]byte{0: 1, 2: 1} // CUgraphEdgeData, with the programmatic port and type
	return c.d.call(cuGraphAddDependencies, c.graph.handle, uintptr(unsafe.Pointer(&before[0])), uintptr(unsafe.Pointer(&c.last[0])),
		uintptr(unsafe.Pointer(&edge)), 1)
}

// LaunchUrgent appends a kernel whose blocks are scheduled before those of other chains.
func (c *Chain) LaunchUrgent(k *Kernel) error {
	const priority = 8 // CUlaunchAttributeID
	if err := c.Launch(k); err != nil {
		return err
	}
	value := [16]int32{-1} // CUlaunchAttributeValue
	c.graph.flags = nodePriorities
	return c.d.call(cuGraphKernelNodeSetAttribute, c.last[0], priority, uintptr(unsafe.Pointer(&value)))
}

// Copy appends a copy.
func (c *Chain) Copy(dst, src Pointer, bytes int) error {
	const unified = 4 // CUmemorytype
	return c.add(cuGraphAddMemcpyNode, unsafe.Pointer(&copyNode{
		src: copySide{memoryType: unified, address: src}, dst: copySide{memoryType: unified, address: dst},
		width: uintptr(bytes), height: 1, depth: 1,
	}))
}

// Zero appends the clearing of a whole number of 32-bit words.
func (c *Chain) Zero(dst Pointer, bytes int) error {
	return c.add(cuGraphAddMemsetNode, unsafe.Pointer(&zeroNode{dst: dst, elementSize: 4, width: uintptr(bytes / 4), height: 1}))
}

// LaunchGraph queues a graph.
func (d *Driver) LaunchGraph(g Graph, s Stream) error {
	return d.call(cuGraphLaunch, uintptr(g), uintptr(s))
}

// DestroyGraph frees a graph once its launches are done.
func (d *Driver) DestroyGraph(g Graph) error { return d.call(cuGraphExecDestroy, uintptr(g)) }
