package backend

// Device is a queue with its kernels. Results depend only on the inputs: no kernel's sums
// depend on timing or on the number of threads.
type Device interface {
	Queue
	SourceKernels
	MatrixKernels
	CoarseningKernels
	CellKernels
	ReductionKernels
	OutlierKernels
	EdgeKernels
	SolveKernels
	ComplexKernels
	// Label names the work that follows, for profiles.
	Label(label string)
}

// Matrix is a rank's rows of a sparse matrix, in block CSR form with float64 values. Its
// columns are numbered owned first, then ghosts, so the diagonal of row i is column i.
// A row's columns are distinct and in no particular order.
type Matrix struct {
	Rows, Cols int    // in blocks
	BR, BC     int    // the shape of a block
	Ptr, Col   Buffer // Int32
	Val        Buffer // each block row by row
	Longest    int    // about the most blocks in a row, to share out the work; 0 if unknown
	// Loose says that the rows lie in any order, with a start and an end each in Ptr. See Multiplication.
	Loose bool
}

// NNZ returns the number of stored blocks.
func (a Matrix) NNZ() int { return a.Col.Len }

// Area returns the number of values in a block.
func (a Matrix) Area() int { return a.BR * a.BC }

// Scalar reports whether the blocks are 1 × 1.
func (a Matrix) Scalar() bool { return a.Area() == 1 }

// Buffers returns the matrix's memory.
func (a Matrix) Buffers() []Buffer { return []Buffer{a.Ptr, a.Col, a.Val} }

// Free releases the matrix.
func (a Matrix) Free(q Queue) { q.Free(a.Buffers()...) }

// Clone returns a copy of the matrix.
func (a Matrix) Clone(q Queue) Matrix {
	for _, b := range []*Buffer{&a.Ptr, &a.Col, &a.Val} {
		if src := *b; src.Present() {
			*b = q.Alloc(src.Kind, src.Len)
			q.Copy(*b, src)
		}
	}
	return a
}

// CheckCount fails unless a count of entries fits a partition's 32-bit indices.
func CheckCount(entries int64) {
	if entries > MaxEntries {
		Failf("a matrix of %d entries is %w (at most %d): use more partitions", entries, ErrTooLarge, MaxEntries)
	}
}

// MaxEntries is the most entries of one Matrix. It leaves room for a kernel's last stride.
const MaxEntries = 1<<31 - 1<<26

// Hash scrambles x (the finaliser of MurmurHash3). All devices use this one function.
func Hash(x uint32) uint32 {
	x = (x ^ x>>16) * 0x85ebca6b
	x = (x ^ x>>13) * 0xc2b2ae35
	return x ^ x>>16
}
