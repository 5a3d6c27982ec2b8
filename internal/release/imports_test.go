package release

import (
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers lists the packages from the top down. One may import only those of later lines, and its
// own subdirectories. A subdirectory that is not listed stands with its parent.
var layers = []string{
	"cmd/amgsrv amgx capi petsc bench/live bench/chart internal/release",
	"httpapi client bench",
	"internal/testkit",
	"solver",
	"amg gpu",
	"internal/ranks",
	"internal/dist internal/method internal/gpurt internal/labels internal/order internal/backend/cpu",
	"internal/backend pinnedpool sparse",
	"internal/budget",
	"internal/amgxconfig",
	"internal/gpucode internal/pages internal/parts internal/size internal/spin internal/suggest internal/text internal/unpack",
}

// forbidden holds what the layers alone would allow.
var forbidden = []struct{ importers, imported, why string }{
	{"amg solver/internal/krylov solver/internal/precond solver/internal/engine internal/dist",
		"gpu internal/backend/cpu internal/gpurt internal/gpurt/cuda internal/ranks pinnedpool",
		"an algorithm is written once, for any device and communicator"},
	{"gpu internal/backend/cpu internal/gpurt", "internal/dist internal/method", "a device never communicates, and holds no method"},
}

// Only tests, and its own packages, may import what lies here.
const testSupport = "internal/testkit/"

func among(list, name string) bool { return slices.Contains(strings.Fields(list), name) }

// layerOf returns the index of a package's layer, or -1, and the name under which it is listed.
func layerOf(name string) (int, string) {
	for ; name != "."; name = path.Dir(name) {
		if k := slices.IndexFunc(layers, func(list string) bool { return among(list, name) }); k >= 0 {
			return k, name
		}
	}
	return -1, ""
}

// TestImportsRunOneWay reads the source, so that it sees the files of every build tag.
func TestImportsRunOneWay(t *testing.T) {
	for _, name := range files(t, ".go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		from := path.Dir(name)
		upper, family := layerOf(from)
		if upper < 0 {
			t.Errorf("%s: its package has no place in layers", name)
			continue
		}
		f, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.ImportsOnly)
		must(t, err)
		for _, spec := range f.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			to, ours := strings.CutPrefix(imported, module+"/")
			if !ours {
				continue
			}
			if lower, other := layerOf(to); lower >= 0 && lower <= upper && other != family {
				t.Errorf("%s imports %s, which is not in a lower layer", name, to)
			}
			if strings.HasPrefix(to, testSupport) && !strings.HasPrefix(from, testSupport) {
				t.Errorf("%s imports %s, which is for tests", name, to)
			}
			for _, rule := range forbidden {
				if among(rule.importers, from) && among(rule.imported, to) {
					t.Errorf("%s imports %s: %s", name, to, rule.why)
				}
			}
		}
	}
}
