// Package spy draws a matrix's sparsity pattern.
package spy

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/sparse"
)

const maxSide = 256

var shades = color.Palette{
	color.NRGBA{255, 255, 255, 255}, color.NRGBA{147, 184, 226, 255}, color.NRGBA{62, 122, 194, 255}, color.NRGBA{16, 52, 104, 255},
}

// PNG draws a square matrix with at least one row. A pixel is white only if none of its entries
// is stored, and darkens with the logarithm of their number.
func PNG(a *sparse.CSR) []byte {
	side := min(a.Rows, maxSide)
	counts := make([]int64, side*side)
	scale := uint64(side) << 40 / uint64(a.Rows) // a division for each entry would cost more than all else
	pixel := func(i int) int { return int((2*uint64(i) + 1) * scale >> 41) }
	for i := range a.Rows {
		line := counts[pixel(i)*side:][:side]
		col, _ := a.Row(i)
		for _, j := range col {
			line[pixel(int(j))]++
		}
	}
	img := image.NewPaletted(image.Rect(0, 0, side, side), shades)
	most := math.Log1p(float64(slices.Max(counts)))
	for k, n := range counts {
		if n > 0 {
			img.Pix[k] = uint8(min(3, 1+3*math.Log1p(float64(n))/most))
		}
	}
	var out bytes.Buffer
	_ = png.Encode(&out, img) // a buffer takes everything
	return out.Bytes()
}
