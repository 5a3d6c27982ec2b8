package gpu

import (
	"os"
	"strconv"
)

func X(name string, def float64) float64 {
	if v, err := strconv.ParseFloat(os.Getenv("X_"+name), 64); err == nil {
		return v
	}
	return def
}

func init() {
	if b, err := os.ReadFile(os.Getenv("X_PTX")); err == nil {
		ptx = b
	}
}
