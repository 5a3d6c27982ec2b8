package gpucode

import (
	"regexp"
	"testing"

	"github.com/amgsrv/amgsrv/internal/gpucode/archive"
)

// A kernel that starts early must wait on every path, before it touches memory.
func TestEarlyKernelsWaitFirst(t *testing.T) {
	kernels, err := Kernels()
	if err != nil {
		t.Fatal(err)
	}
	first := regexp.MustCompile(`griddepcontrol\.wait|\b(?:bra|ret|atom|red|(?:ld|st)\.(?:global|[bsuf]\d+))\b`)
	early := 0
	for _, name := range kernels {
		_, ptx, err := Images(name, 90)
		if err != nil || archive.StartsEarly(ptx, 89) {
			t.Fatalf("%s starts early on a card that cannot wait, or %v", name, err)
		}
		if archive.StartsEarly(ptx, 90) {
			early++
			if found := string(first.Find(archive.Specialised(ptx, 90))); found != "griddepcontrol.wait" {
				t.Errorf("%s has %q before its wait", name, found)
			}
		}
	}
	if early == 0 {
		t.Error("no kernel starts early")
	}
}
