package cuda

import (
	"bytes"
	"fmt"
	"runtime"
	"unsafe"
)

// The driver's handles.
type (
	Device  int32
	Context uintptr
	Module  uintptr
)

// Attribute is a CUdevice_attribute.
type Attribute int32

// The attributes in use.
const (
	Multiprocessors Attribute = 16
	ComputeMode     Attribute = 20
	CapabilityMajor Attribute = 75
	CapabilityMinor Attribute = 76
)

// The values of ComputeMode other than the default.
const (
	ModeProhibited       = 2
	ModeExclusiveProcess = 3
)

// Version returns the newest CUDA version that the driver supports, as 1000 major + 10 minor.
func (d *Driver) Version() (int, error) {
	var v int32
	err := d.call(cuDriverGetVersion, uintptr(unsafe.Pointer(&v)))
	return int(v), err
}

// DeviceCount returns the number of visible devices.
func (d *Driver) DeviceCount() (int, error) {
	var n int32
	err := d.call(cuDeviceGetCount, uintptr(unsafe.Pointer(&n)))
	return int(n), err
}

// Device returns the device with an ordinal.
func (d *Driver) Device(ordinal int) (dev Device, err error) {
	err = d.call(cuDeviceGet, uintptr(unsafe.Pointer(&dev)), uintptr(ordinal))
	return dev, err
}

// DeviceName returns the model's name.
func (d *Driver) DeviceName(dev Device) (string, error) {
	var name [256]byte
	err := d.call(cuDeviceGetName, uintptr(unsafe.Pointer(&name)), uintptr(len(name)), uintptr(dev))
	return untilZero(name[:]), err
}

// DeviceUUID returns the UUID of the device or MIG instance, without NVML's prefix.
func (d *Driver) DeviceUUID(dev Device) (string, error) {
	var u [16]byte
	err := d.call(cuDeviceGetUuid, uintptr(unsafe.Pointer(&u)), uintptr(dev))
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:]), err
}

// DeviceMemory returns the device's total memory.
func (d *Driver) DeviceMemory(dev Device) (total int64, err error) {
	err = d.call(cuDeviceTotalMem, uintptr(unsafe.Pointer(&total)), uintptr(dev))
	return total, err
}

// DeviceAttribute returns an attribute's value.
func (d *Driver) DeviceAttribute(dev Device, a Attribute) (int, error) {
	var v int32
	err := d.call(cuDeviceGetAttribute, uintptr(unsafe.Pointer(&v)), uintptr(a), uintptr(dev))
	return int(v), err
}

// CanAccessPeer reports whether the driver offers dev access to peer's memory.
func (d *Driver) CanAccessPeer(dev, peer Device) (bool, error) {
	var can int32
	err := d.call(cuDeviceCanAccessPeer, uintptr(unsafe.Pointer(&can)), uintptr(dev), uintptr(peer))
	return can != 0, err
}

// EnablePeerAccess gives the current context access to peer's memory.
func (d *Driver) EnablePeerAccess(peer Context) error {
	return d.call(cuCtxEnablePeerAccess, uintptr(peer), 0)
}

// RetainPrimary takes a reference to the device's primary context.
func (d *Driver) RetainPrimary(dev Device) (c Context, err error) {
	err = d.call(cuDevicePrimaryCtxRetain, uintptr(unsafe.Pointer(&c)), uintptr(dev))
	return c, err
}

// ReleasePrimary drops that reference.
func (d *Driver) ReleasePrimary(dev Device) error {
	return d.call(cuDevicePrimaryCtxRelease, uintptr(dev))
}

// CreateContext makes a separate context. The thread's current context stays as it was.
func (d *Driver) CreateContext(dev Device) (c Context, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err = d.call(cuCtxCreate, uintptr(unsafe.Pointer(&c)), 0, uintptr(dev)); err != nil {
		return 0, err
	}
	return c, d.SetContext(0) // pops the new context off the thread's stack
}

// DestroyContext ends a separate context, and frees all that it holds.
func (d *Driver) DestroyContext(c Context) error { return d.call(cuCtxDestroy, uintptr(c)) }

// CurrentContext returns the thread's context, or 0.
func (d *Driver) CurrentContext() (c Context, err error) {
	err = d.call(cuCtxGetCurrent, uintptr(unsafe.Pointer(&c)))
	return c, err
}

// SetContext replaces the thread's context.
func (d *Driver) SetContext(c Context) error { return d.call(cuCtxSetCurrent, uintptr(c)) }

// Within runs f with the goroutine locked to its thread and c current. It then restores the
// thread's context, which may belong to a host program.
func (d *Driver) Within(c Context, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, err := d.CurrentContext()
	if err != nil {
		return err
	}
	if before != c {
		if err := d.SetContext(c); err != nil {
			return err
		}
		defer func() { _ = d.SetContext(before) }()
	}
	return f()
}

// LoadModule loads a cubin into the current context, or compiles PTX that ends with a zero byte.
// A failure carries the compiler's log.
func (d *Driver) LoadModule(image []byte) (m Module, err error) {
	const errorLog, errorLogSize = 5, 6 // CUjit_option
	log := make([]byte, 4096)
	options := [2]int32{errorLog, errorLogSize}
	values := struct {
		log  *byte
		size uintptr
	}{&log[0], uintptr(len(log))}
	err = d.call(cuModuleLoadDataEx, uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(&image[0])),
		uintptr(len(options)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if err != nil && log[0] != 0 {
		err = fmt.Errorf("%w: %s", err, untilZero(log))
	}
	return m, err
}

// UnloadModule frees a module.
func (d *Driver) UnloadModule(m Module) error { return d.call(cuModuleUnload, uintptr(m)) }

// Function is a loaded kernel.
type Function struct {
	handle uintptr
	// Early says that it waits for the kernel before it by itself, and so may be scheduled while that runs.
	Early bool
}

// Function looks a kernel up.
func (d *Driver) Function(m Module, name string) (f Function, err error) {
	text := append([]byte(name), 0)
	err = d.call(cuModuleGetFunction, uintptr(unsafe.Pointer(&f.handle)), uintptr(m), uintptr(unsafe.Pointer(&text[0])))
	return f, err
}

func untilZero(b []byte) string {
	text, _, _ := bytes.Cut(b, []byte{0})
	return string(text)
}
