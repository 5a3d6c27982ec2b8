package sparse

import (
	"math"
	"strings"
	"testing"
)

func TestGalleryFingerprints(t *testing.T) {
	for _, want := range []struct {
		name     string
		n, rows  int
		nnz      int64
		residual float64 // ‖b − A b‖ / ‖b‖
	}{
		{"poisson7", 16, 4096, 27136, 2.976315234},
		{"poisson27", 16, 4096, 97336, 13.66201433},
		{"aniso2d", 64, 4096, 36100, 0.9768768729},
		{"jump3d", 16, 4096, 27136, 1101.402322},
		{"convdiff3d", 16, 4096, 27136, 27.28550085},
		{"graph3d", 32, 32768, 406678, 6.634277853},
		{"elasticity3d", 16, 12288, 876024, 1.033684253},
	} {
		s, err := Gallery(want.name, want.n)
		if err != nil {
			t.Fatal(err)
		}
		a, b := s.Matrix, s.RHS.Data
		if err := a.Validate(); err != nil || a.Canonical() != a {
			t.Fatalf("%s is not valid and canonical: %v", want.name, err)
		}
		y := make([]float64, a.Rows)
		a.MulVec(y, b)
		var rr, bb float64
		for i := range y {
			rr, bb = rr+(b[i]-y[i])*(b[i]-y[i]), bb+b[i]*b[i]
		}
		if got := math.Sqrt(rr / bb); a.Rows != want.rows || a.NNZ() != want.nnz || math.Abs(got/want.residual-1) > 1e-9 {
			t.Errorf("got %d rows, %d entries and %.10g, want %+v", a.Rows, a.NNZ(), got, want)
		}
	}
}

func TestGalleryCoordinates(t *testing.T) {
	s, err := Gallery("elasticity3d", 3)
	if err != nil {
		t.Fatal(err)
	}
	c, node := s.Coordinates, 2+3*(0+3*1)
	if s.BlockSize != 3 || c.Rows != 27 || c.Cols != 3 || c.Column(0)[node] != 2 || c.Column(1)[node] != 0 || c.Column(2)[node] != 1 {
		t.Errorf("block size %d, coordinates %+v", s.BlockSize, c)
	}
}

func TestGalleryRefusals(t *testing.T) {
	for _, c := range []struct {
		name string
		n    int
		want string
	}{{"poisson", 8, "poisson27"}, {"poisson7", 1, "at least 2"}, {"graph3d", 20, "multiple of 16"}, {"aniso2d", 1 << 40, "rows"}} {
		if _, err := Gallery(c.name, c.n); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
