package spy

import (
	"bytes"
	"image"
	"image/png"
	"testing"

	"github.com/amgsrv/amgsrv/sparse"
)

func TestEntriesLandOnTheirPixels(t *testing.T) {
	for _, n := range []int{3, 256, 257, 1_000_003} {
		a, _ := sparse.FromTriplets(n, n, []int32{0, int32(n - 1)}, []int32{int32(n - 1), int32(n - 1)}, []float64{1, 1})
		decoded, err := png.Decode(bytes.NewReader(PNG(a)))
		if err != nil {
			t.Fatal(err)
		}
		pix, side := decoded.(*image.Paletted).Pix, min(n, maxSide)
		if len(pix) != side*side || pix[side-1] == 0 || pix[len(pix)-1] == 0 || bytes.Count(pix, []byte{0}) != len(pix)-2 {
			t.Errorf("%d rows: the picture is wrong", n)
		}
	}
}
