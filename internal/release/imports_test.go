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
	"cmd/amgsrv petsc bench/live bench/chart internal/genptx internal/formats/readbench internal/release",
	"httpapi client bench internal/doctor internal/mpi",
	"solver internal/ranktest",
	"internal/engine internal/devices internal/conformance internal/ranks/callbacks internal/ranks/rankstest",
	"amg internal/krylov internal/ranks gpu internal/cpu",
	"internal/dist internal/method internal/gpurt internal/emu internal/direct internal/order internal/model internal/simd",
	"internal/backend internal/cuda pinnedpool sparse",
	"internal/formats internal/amgxconfig internal/profile internal/ptxstamp internal/size internal/suggest internal/testenv",
}

// forbidden holds what the layers alone would allow.
var forbidden = []struct{ importers, imported, why string }{
	{"amg internal/krylov internal/dist internal/engine", "gpu internal/cpu internal/gpurt internal/cuda internal/simd internal/ranks pinnedpool",
		"an algorithm is written once, for any device and communicator"},
	{"gpu internal/cpu internal/gpurt", "internal/dist internal/method", "a device never communicates, and holds no method"},
}

// Only tests, and these themselves, may import these.
const testSupport = "internal/testenv internal/emu internal/model internal/conformance internal/ranktest internal/ranks/rankstest internal/mpi/mpitest"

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
			if among(testSupport, to) && !among(testSupport, from) {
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
