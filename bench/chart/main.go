// Command chart draws the benchmark's results beside the recorded peers, as SVG.
//
//	amgsrv bench --suite gpu --json | go run ./bench/chart > docs/performance.svg
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/amgsrv/amgsrv/bench"
)

func main() {
	svg, err := chart(os.Stdin)
	if err != nil {
		fmt.Fprintln(os.Stderr, "chart:", err)
		os.Exit(1)
	}
	fmt.Print(svg)
}

// The layout, in pixels.
const (
	width, left, longest = 720, 120, 520
	top, pitch, thick    = 60, 40, 14
)

const peerColour, setupColour, solveColour = "#b4b9c0", "#1b5e9e", "#63a8e0"

// chart gives each system that has peers two bars on one scale.
func chart(results io.Reader) (string, error) {
	var report bench.Report
	if err := json.NewDecoder(results).Decode(&report); err != nil {
		return "", fmt.Errorf("reading the JSON of amgsrv bench: %w", err)
	}
	systems := slices.DeleteFunc(report.Results, func(r bench.Result) bool { return r.Peers == nil })
	if len(systems) == 0 {
		return "", errors.New("no result has recorded peers")
	}
	slowest := 0.0
	for k := range systems {
		r := &systems[k]
		if c := r.Caller; c != nil { // the stricter clock
			r.Setup, r.Solve = c.Create+c.Setup, c.Solve
		}
		slowest = max(slowest, r.Peers.Total, r.Setup+r.Solve)
	}

	var svg strings.Builder
	text := func(x float64, y int, format string, args ...any) {
		fmt.Fprintf(&svg, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", x, y+thick-3, html.EscapeString(fmt.Sprintf(format, args...)))
	}
	bar := func(x float64, y int, length float64, colour string) (end float64) {
		fmt.Fprintf(&svg, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", x, y, length, thick, colour)
		return x + length
	}
	fmt.Fprintf(&svg, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" font-family=\"sans-serif\" font-size=\"12\">\n", width, top+pitch*len(systems))
	svg.WriteString("<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n")
	text(left, 8, "Milliseconds to solve, on %s. Shorter is better.", report.Hardware)
	text(bar(left, 30, thick, peerColour)+5, 30, "the faster tuned peer")
	text(bar(left+180, 30, thick, setupColour)+5, 30, "amgsrv's setup")
	text(bar(left+320, 30, thick, solveColour)+5, 30, "amgsrv's solve")
	scale := longest / slowest
	for k, r := range systems {
		y := top + k*pitch
		text(8, y+thick/2, "%s %d", r.System, r.N)
		text(bar(left, y, scale*r.Peers.Total, peerColour)+5, y, "%.1f", 1e3*r.Peers.Total)
		y += thick + 1
		end := bar(bar(left, y, scale*r.Setup, setupColour), y, scale*r.Solve, solveColour)
		text(end+5, y, "%.1f, or %.1f times as fast", 1e3*(r.Setup+r.Solve), r.Peers.Total/(r.Setup+r.Solve))
	}
	return svg.String() + "</svg>\n", nil
}
