// Package cuda binds the part of the CUDA driver API that amgsrv uses. The library is loaded at run
// time, so building needs neither cgo nor the toolkit. As in C, most calls act on the context that
// is current on the calling thread.
package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// LibraryVariable names the environment variable that replaces the driver library's path.
const LibraryVariable = "AMGSRV_CUDA_LIBRARY"

// ErrNoLibrary is wrapped when the driver library cannot be loaded.
var ErrNoLibrary = errors.New("no NVIDIA driver")

// Driver is a loaded and initialised driver library.
type Driver struct {
	address [procCount]uintptr
}

var process struct {
	sync.Mutex
	system, substitute *Driver
}

var start = sync.OnceValues(func() (*Driver, error) {
	d, err := Open(cmp.Or(os.Getenv(LibraryVariable), "libcuda.so.1"))
	process.Lock()
	defer process.Unlock()
	process.system = d
	return d, err
})

// Started returns the driver of the process if it runs already, and nil otherwise.
func Started() *Driver {
	process.Lock()
	defer process.Unlock()
	return cmp.Or(process.substitute, process.system)
}

// Load returns the driver of the process, and starts it on first use.
func Load() (*Driver, error) {
	if d := Started(); d != nil {
		return d, nil
	}
	return start()
}

// Substitute makes Load return d until restore is called.
func Substitute(d *Driver) (restore func()) {
	process.Lock()
	defer process.Unlock()
	before := process.substitute
	process.substitute = d
	return func() { Substitute(before) }
}

// Open loads and initialises the library at path.
func Open(path string) (*Driver, error) {
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoLibrary, err)
	}
	d := new(Driver)
	for p, name := range procNames {
		if d.address[p], err = purego.Dlsym(library, name); err != nil && proc(p) != cuGraphAddDependencies {
			return nil, fmt.Errorf("the NVIDIA driver is too old: %s lacks %s", path, name)
		}
	}
	if err := d.call(cuInit, 0); err != nil {
		return nil, err
	}
	return d, nil
}

// call keeps what its arguments point to alive and in place until it returns.
//
//go:uintptrescapes
func (d *Driver) call(p proc, args ...uintptr) error {
	r, _, _ := purego.SyscallN(d.address[p], args...)
	if code := Code(r); code != 0 {
		return &Error{Call: procNames[p], Code: code, Text: d.describe(code)}
	}
	return nil
}

func (d *Driver) describe(code Code) string {
	var text *byte
	purego.SyscallN(d.address[cuGetErrorString], uintptr(code), uintptr(unsafe.Pointer(&text)))
	if text == nil {
		return "unknown error"
	}
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(text, n))
}

// Code is a CUresult. errors.Is matches an Error against it.
type Code int32

// The codes that callers tell apart.
const (
	OutOfMemory        Code = 2
	StubLibrary        Code = 34
	NoDevice           Code = 100
	UnsupportedPTX     Code = 222
	PeerAlreadyEnabled Code = 704
	SystemNotReady     Code = 802
	DriverMismatch     Code = 803
	NoForwardCompat    Code = 804
)

func (c Code) Error() string { return fmt.Sprintf("CUDA error %d", int32(c)) }

// Error is a failed driver call.
type Error struct {
	Call string
	Code Code
	Text string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s (%v)", e.Call, e.Text, e.Code) }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// Sticky reports whether err leaves its context unusable.
func Sticky(err error) bool {
	var code Code
	if !errors.As(err, &code) {
		return false
	}
	switch code {
	case 214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911:
		return true
	}
	return false
}
