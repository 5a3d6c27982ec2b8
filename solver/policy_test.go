package solver

import "testing"

func TestPolicy(t *testing.T) {
	failed := trial{status: Stagnated, iterations: 100, residual: 1e-3, searched: true}
	with := func(change func(t *trial)) trial {
		t := failed
		change(&t)
		return t
	}
	for name, c := range map[string]struct {
		trials []trial
		want   action
	}{
		"at first":                          {nil, repeat},
		"converged":                         {[]trial{{status: Converged}}, stop},
		"cancelled":                         {[]trial{{status: Cancelled}}, stop},
		"the attempts have used the limit":  {[]trial{failed, with(func(t *trial) { t.iterations = 900 })}, stop},
		"a first failure":                   {[]trial{with(func(t *trial) { t.searched = false })}, search},
		"the search found nothing":          {[]trial{failed}, ascend},
		"the search changed b":              {[]trial{with(func(t *trial) { t.projected = true })}, repeatAfresh},
		"a guess that overflows":            {[]trial{{status: Diverged, overflowed: true}}, dropGuess},
		"a later overflow":                  {[]trial{failed, with(func(t *trial) { t.overflowed = true })}, ascend},
		"an old coarsening":                 {[]trial{{status: IterationLimit, reused: true}}, recoarsen},
		"rounding is not the coarsening's":  {[]trial{with(func(t *trial) { t.reused, t.rounding, t.residual = true, true, 1e-13 })}, stop},
		"the last rung":                     {[]trial{with(func(t *trial) { t.rung = 3 })}, stop},
		"rounding far above float64's":      {[]trial{with(func(t *trial) { t.rounding = true })}, ascendAfresh},
		"the same again from a fresh start": {[]trial{failed, with(func(t *trial) { t.rung, t.rounding, t.afresh = 1, true, true })}, factorise},
		"the same with the factorisation":   {[]trial{with(func(t *trial) { t.rung, t.rounding, t.afresh = 2, true, true })}, stop},
		"at the floor":                      {[]trial{{status: Breakdown, residual: 2e-8, atFloor: true}}, stop},
	} {
		if got := decide(c.trials, rungs{count: 4, exact: 2}, 1000); got != c.want {
			t.Errorf("%s: action %d, want %d", name, got, c.want)
		}
	}
}
