// Package size reads and writes counts of bytes, as in 256MiB and 4GB.
package size

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var syntax = regexp.MustCompile(`(?i)^(\d+\.?\d*|\.\d+) *(?:([kmgtp])(i?b|i)?|b)?$`)

// Parse reads a count of bytes with an optional unit. kB, MB, GB, TB and PB are powers of 1000;
// KiB, MiB and so on are powers of 1024, as are the bare letters that Docker and systemd use.
func Parse(s string) (int64, error) {
	m := syntax.FindStringSubmatch(strings.TrimSpace(s))
	if m == nil {
		return 0, fmt.Errorf("%q is not a size: write bytes, or as in 256MiB and 4GB", s)
	}
	n, _ := new(big.Rat).SetString(m[1])
	if m[2] != "" {
		base := big.NewRat(1024, 1)
		if strings.EqualFold(m[3], "b") {
			base = big.NewRat(1000, 1)
		}
		for range strings.Index("kmgtp", strings.ToLower(m[2])) + 1 {
			n.Mul(n, base)
		}
	} else if !n.IsInt() {
		return 0, fmt.Errorf("%q is not a whole number of bytes: add a unit, as in 1.5GiB", s)
	}
	whole := new(big.Int).Quo(n.Num(), n.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("the size %q is too large", s)
	}
	return whole.Int64(), nil
}

// Format writes n to about three digits in a binary unit, as in "1.5 GiB". Parse reads it back.
func Format(n int64) string {
	v, unit := float64(n), 0
	units := [...]string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for (v >= 1023.5 || v <= -1023.5) && unit < len(units)-1 {
		v /= 1024
		unit++
	}
	if v < 100 && v > -100 {
		return strconv.FormatFloat(v, 'g', 3, 64) + " " + units[unit]
	}
	return strconv.FormatFloat(v, 'f', 0, 64) + " " + units[unit]
}
