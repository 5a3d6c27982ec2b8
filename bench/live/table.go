package main

import (
	"fmt"
	"math"
	"strings"
)

// markdown returns the table. A ratio is the faster peer's setup plus solve over ours. What was not
// measured shows as a dash, and so does the mean of its column.
func markdown(systems []*system) string {
	var b strings.Builder
	b.WriteString("| system | BoomerAMG | GAMG | amgsrv | ratio | with upload | `-pc_type amgsrv` | ratio |\n")
	b.WriteString("| --- | --: | --: | --: | --: | --: | --: | --: |\n")
	var logs [3]float64
	for _, s := range systems {
		peer := s.seconds(boomer)
		if other := s.seconds(gamg); other < peer || math.IsNaN(peer) {
			peer = other
		}
		ratios := [3]float64{peer / s.seconds(own), peer / (s.seconds(own) + s.best[own].upload), peer / s.seconds(plugin)}
		for k, r := range ratios {
			logs[k] += math.Log(r) / float64(len(systems))
		}
		fmt.Fprintf(&b, "| %s %s | %s | %s | %s | %s | %s | %s | %s |\n", s.name, s.n,
			s.cell(boomer), s.cell(gamg), s.cell(own), ratio(ratios[0]), ratio(ratios[1]), s.cell(plugin), ratio(ratios[2]))
	}
	fmt.Fprintf(&b, "| geometric mean | | | | %s | %s | | %s |\n", ratio(math.Exp(logs[0])), ratio(math.Exp(logs[1])), ratio(math.Exp(logs[2])))
	b.WriteString("\nTimes are setup + solve in seconds, with the iterations in brackets. A ratio is the faster peer's\n" +
		"time over amgsrv's. The upload is amgsrv's copying of the matrix and the vectors.\n")
	return b.String()
}

func (s *system) seconds(solver string) float64 {
	if t, ok := s.best[solver]; ok {
		return t.total()
	}
	return math.NaN()
}

func (s *system) cell(solver string) string {
	if t, ok := s.best[solver]; ok {
		return fmt.Sprintf("%.2f + %.2f (%d)", t.setup, t.solve, t.iterations)
	}
	return "-"
}

func ratio(r float64) string {
	if math.IsNaN(r) {
		return "-"
	}
	return fmt.Sprintf("%.2f", r)
}
