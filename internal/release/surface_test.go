package release

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite surface.txt")

const surfaceHead = `# What programs can rely on, one fact a line. A release may add lines, and never loses or changes one.
# Lines that start with "own" are no promise: their names need internal types, and serve the project's own packages.
# To record an addition: go test ./internal/release -run Surface -update

`

func TestSurface(t *testing.T) {
	found := slices.Concat(goSurface(t), cSurface(t), pythonSurface(t), optionSurface(t), commandSurface(t), httpSurface(t))
	slices.Sort(found)
	found = slices.Compact(found)

	var recorded []string
	for line := range strings.SplitSeq(read(t, "internal/release/surface.txt"), "\n") {
		if line != "" && line[0] != '#' {
			recorded = append(recorded, line)
		}
	}
	report := t.Errorf
	if *update {
		report = t.Logf
		must(t, os.WriteFile("surface.txt", []byte(surfaceHead+strings.Join(found, "\n")+"\n"), 0o644))
	}
	for _, line := range recorded {
		if !slices.Contains(found, line) {
			report("gone, which breaks programs if it was released: %s", line)
		}
	}
	for _, line := range found {
		if !slices.Contains(recorded, line) {
			report("new, and a lasting promise once -update records it: %s", line)
		}
	}
}
