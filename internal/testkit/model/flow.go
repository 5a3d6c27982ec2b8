package model

import (
	"math"
	"slices"

	"github.com/amgsrv/amgsrv/sparse"
)

// Flow is drag u − div(2 viscosity ε(u)) + wind ∂u/∂x + grad p = f and div u − slack p = 0 in the unit
// square or Cube, by Q2-Q1 elements. u is zero on the boundary, but for the right side if Open.
type Flow struct {
	Elements                     int // along a side
	Viscosity, Drag, Wind, Slack float64
	Open, Cube                   bool
}

// lagrange returns the value or the slope of basis function k, of degree 1 or 2 on [0, 1].
func lagrange(degree, k int, slope bool, x float64) float64 {
	c := [][][3]float64{1: {{1, -1}, {0, 1}}, 2: {{1, -3, 2}, {0, 4, -4}, {0, -1, 2}}}[degree][k]
	if slope {
		return c[1] + 2*c[2]*x
	}
	return c[0] + x*(c[1]+x*c[2])
}

// basis is the functions of one field, or their derivatives along an axis if that is not −1.
type basis struct{ field, degree, axis int }

// integral returns that of the product of two functions over an element of width h.
func integral(u, v basis, i, j []int, h float64) float64 {
	product := 1.0
	for axis := range i {
		sum := 0.0
		for q, weight := range []float64{5, 8, 5} {
			x := 0.5 + float64(q-1)*math.Sqrt(0.15)
			sum += weight / 18 * lagrange(u.degree, i[axis], u.axis == axis, x) * lagrange(v.degree, j[axis], v.axis == axis, x)
		}
		product *= sum * h
	}
	for _, b := range []basis{u, v} {
		if b.axis >= 0 {
			product /= h
		}
	}
	return product
}

// Matrix returns the system and its labels: the axes for the velocities, node by node, and then the next for the pressure.
func (f Flow) Matrix() (a *sparse.CSR, fields []int32) {
	n, axes, rows := f.Elements, 2, map[[4]int]int{}
	if f.Cube {
		axes = 3
	}
	number := func(field int, at []int) {
		key := [4]int{field}
		copy(key[1:], at)
		rows[key], fields = len(fields), append(fields, int32(field))
	}
	for _, at := range lattice(2*n+1, axes) {
		if slices.Min(at) > 0 && slices.Max(at[1:]) < 2*n && (at[0] < 2*n || f.Open) {
			for c := range axes {
				number(c, at)
			}
		}
	}
	for _, at := range lattice(n+1, axes) {
		number(axes, at)
	}
	find := func(u basis, element, i []int) (row int, free bool) {
		key := [4]int{u.field}
		for axis := range i {
			key[1+axis] = element[axis]*u.degree + i[axis]
		}
		row, free = rows[key]
		return row, free
	}
	var b Builder
	elements := lattice(n, axes)
	add := func(weight float64, u, v basis) {
		if weight == 0 {
			return
		}
		for _, j := range lattice(v.degree+1, axes) {
			for _, i := range lattice(u.degree+1, axes) {
				value := weight * integral(u, v, i, j, 1/float64(n))
				for _, e := range elements {
					row, free := find(u, e, i)
					if col, both := find(v, e, j); free && both {
						b.Add(row, col, value)
					}
				}
			}
		}
	}
	p := basis{axes, 1, -1}
	add(-f.Slack, p, p)
	for c := range axes {
		add(f.Drag, basis{c, 2, -1}, basis{c, 2, -1})
		add(f.Wind, basis{c, 2, -1}, basis{c, 2, 0})
		add(-1, basis{c, 2, c}, p)
		add(-1, p, basis{c, 2, c})
		for d := range axes {
			add(f.Viscosity, basis{c, 2, d}, basis{c, 2, d})
			add(f.Viscosity, basis{c, 2, d}, basis{d, 2, c})
		}
	}
	return b.Matrix(len(fields)), fields
}

// lattice lists the points with coordinates from 0 to side − 1. The first coordinate runs fastest.
func lattice(side, axes int) [][]int {
	if axes == 0 {
		return [][]int{nil}
	}
	var points [][]int
	for _, rest := range lattice(side, axes-1) {
		for x := range side {
			points = append(points, append([]int{x}, rest...))
		}
	}
	return points
}
