package main

import (
	"slices"
	"strings"
	"testing"
)

const peers = "system\tn\tpeer\tsetting\tpetsc_options\tsetup_s\n" +
	"a\t10\tboomeramg\tdefault\t-slow\t1\na\t10\tboomeramg\tbest\t-pc_type hypre\t1\na\t10\tgamg\tbest\t-pc_type gamg\t1\n" +
	"b\t20\tboomeramg\tbest\t-x\t1\nb\t20\tgamg\tbest\t-y\t1\n"

func TestPeersRunWithTheirBestOptions(t *testing.T) {
	systems, err := parsePeers(peers, "a")
	if err != nil || len(systems) != 1 || !slices.Equal(systems[0].options[boomer], []string{"-pc_type", "hypre"}) {
		t.Fatalf("got %v and %v", systems, err)
	}
	for table, only := range map[string]string{peers: "a,c", "": "", "a\t10\tgamg\tbest\t-y\t1\n": ""} {
		if _, err := parsePeers(table, only); err == nil {
			t.Errorf("no error for %q of %q", only, table)
		}
	}
}

func TestOnlyTrueSolutionsCount(t *testing.T) {
	if got, err := parsePeer("a warning\na\t10\t2\t1.5\t0.25\t7\t3e-09\n"); err != nil || got != (timing{0, 1.5, 0.25, 7}) {
		t.Errorf("got %v and %v", got, err)
	}
	for _, out := range []string{"", "a\t10\t2\t1.5\t0.25\t7\t3e-08", "a\t10\t2\t1.5\t0.25\t7\tnan"} {
		if _, err := parsePeer(out); err == nil {
			t.Errorf("%q counts", out)
		}
	}
}

func TestRatiosAreToTheFasterPeer(t *testing.T) {
	systems, _ := parsePeers(peers, "")
	systems[0].best = map[string]timing{boomer: {0, 4, 4, 1}, gamg: {0, 9, 9, 2}, own: {1, 0.5, 0.5, 3}, plugin: {0, 1, 1, 4}}
	systems[1].best = map[string]timing{gamg: {0, 1, 1, 2}, own: {1, 0.5, 0.5, 3}}
	if got := markdown(systems); !strings.Contains(got, "| geometric mean | | | | 4.00 | 2.00 | | - |") {
		t.Error(got)
	}
}
