// Package method names the choices that make up a way to solve.
package method

import (
	"reflect"
	"slices"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// The coarsenings, in the words of the options.
const (
	Classical           = "classical"
	SmoothedAggregation = "smoothed-aggregation"
	Aggregation         = "aggregation"
	AIR                 = "air"
)

// The smoothers.
const (
	L1Jacobi    = "l1-jacobi"
	Chebyshev   = "chebyshev"
	GaussSeidel = "gauss-seidel"
	ILU         = "ilu"
	FineFirst   = "f-jacobi" // only with AIR, and no value of the option
)

// The cycles.
const (
	V = "v"
	W = "w"
	F = "f"
	K = "k"
)

// The preconditioners.
const (
	AMG          = "multigrid"
	IncompleteLU = "ilu"
	LU           = "lu"
	None         = "none"
	Schur        = "schur"   // holds a multigrid for a saddle point's primal block, and one for its complement
	CPR          = "cpr"     // holds a multigrid for the pressure, and then one for all unknowns
	Maxwell      = "maxwell" // smooths the edges, and holds multigrids for nodal vector fields and for gradients

	// These hold one other, which they apply to the matrix in another form.
	Scaled      = "scaled"
	Interleaved = "interleaved"
	Shifted     = "shifted"
	Fixed       = "fixed-rows" // without the rows that only fix a value, and their columns
	Bordered    = "border"     // without a few dense rows and columns
	Trimmed     = "trimmed"    // without the rows that make up no whole cell
)

// Scaling is how a matrix is scaled before its hierarchy is built.
type Scaling int

// The scalings.
const (
	Unscaled    Scaling = iota
	BothSides           // to a unit diagonal, keeping symmetry up to the rows' signs
	RowsOnly            // to a unit diagonal, keeping the null space
	ColumnsOnly         // to a unit diagonal, keeping that of the transpose
	BlockRows           // to unit diagonal blocks, keeping the null space
)

// Plan is one way to solve, with nothing left open.
type Plan struct {
	Krylov  string
	Restart int
	Node
}

func (s Scaling) String() string {
	return [...]string{"none", "both sides", "rows", "columns", "block rows"}[s]
}

// Node is the plan of one preconditioner, and of those that it holds. Reports show each word, number
// and switch that is set, by its field's name, unless the field has the tag `report:"-"`.
type Node struct {
	Preconditioner string   `report:"-"`
	Why            string   `report:"-"` // what it is for, or why it was chosen
	BlockSize      int      // the unknowns of a node
	Scaling        Scaling  // of Scaled
	DropTolerance  float64  // of IncompleteLU
	Damping        float64  // of Shifted: the least β, with its sign
	OneWay         bool     // of Fixed: the matrix is not symmetric, so the fixed rows' columns count
	Pressure       Pressure // of CPR
	Saddle         Saddle   // of Schur
	Multigrid               // of AMG, and of Maxwell's smoother
	Inner          []Node
}

// Equal reports whether two plans are the same throughout.
func (p Plan) Equal(q Plan) bool { return reflect.DeepEqual(p, q) }

// Core returns the node that the options speak of: the first that does more than transform the matrix.
func (n *Node) Core() *Node {
	for slices.Contains([]string{Scaled, Interleaved, Shifted, Fixed, Bordered, Trimmed}, n.Preconditioner) {
		n = &n.Inner[0]
	}
	return n
}

// MakeLinear changes the tree so that it is one fixed linear operator.
func (n *Node) MakeLinear() {
	if n.Preconditioner == AMG || n.Preconditioner == Maxwell {
		if n.Vectors = backend.Float64; n.Cycle == K {
			n.Cycle = W
		}
	}
	for k := range n.Inner {
		n.Inner[k].MakeLinear()
	}
}

// Narrow reports whether any vectors in the tree are float32.
func (n Node) Narrow() bool {
	return n.Preconditioner == AMG && n.Vectors == backend.Float32 || slices.ContainsFunc(n.Inner, Node.Narrow)
}

// Mirrored reports whether the preconditioner of a symmetric matrix, with a diagonal of one sign, is its own transpose.
func (n Node) Mirrored() bool {
	return n.Preconditioner != IncompleteLU && n.Preconditioner != CPR && n.Preconditioner != Schur && n.Scaling <= BothSides && n.PreSweeps == n.PostSweeps && n.Cycle != F &&
		!slices.ContainsFunc(n.Inner, func(inner Node) bool { return !inner.Mirrored() })
}

// MaxCoarsestRows is the most rows of a level that is inverted, since that takes cubic time.
const MaxCoarsestRows = 1024

// Multigrid is a hierarchy's settings, none left open.
type Multigrid struct {
	Coarsening, Smoother, Cycle string

	StrengthThreshold     float64
	MaxEntries            int // of a row of classical interpolation
	AggressiveLevels      int
	Unknowns              int // if more than 1, classical AMG coarsens each of a node's unknowns by itself
	PreSweeps, PostSweeps int
	MaxLevels             int
	CoarsestRows          int
	ReplicateRows         int
	// DirectRows is the most rows of a coarse level that the device tries to invert, in place of coarsening it.
	DirectRows int

	Values, Vectors backend.Kind // of the cycle's matrices, and of its vectors
	Symmetric       bool
	// Complex says that the matrix is the real form of a complex one, and BlockSize counts both parts.
	// Symmetric then means Hermitian, unless Unconjugated is set.
	Complex, Unconjugated bool
	// Rigid says that the near-nullspace is the rigid-body modes of the nodes' coordinates.
	Rigid bool
	// Vector says that a node's unknowns are the components of a vector, and so of one size.
	Vector bool
	// Floor is the size below which a coarse diagonal is rounding error: what is left of a
	// singular component when it has shrunk to one point.
	Floor float64
	// Negligible is the share of the coarsest matrix's largest singular value below which one
	// counts as zero, at a unit diagonal.
	Negligible float64
}

// Definite reports whether the matrix, as it is held, is taken for symmetric and definite.
func (c Multigrid) Definite() bool { return c.Symmetric && !c.Unconjugated }
