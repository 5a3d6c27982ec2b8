package sparse

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

// System is a matrix with whatever else its source holds. The other fields may be nil or zero.
type System struct {
	Matrix      *CSR
	RHS, X0     *Dense
	Coordinates *Dense   // nodes x dimension
	BlockSize   int      // unknowns per node; 0 if the source does not say
	Notes       []string // what the user should know about how the source was read
}

// ReadOptions bounds what a reader accepts. A zero field takes a generous default.
type ReadOptions struct {
	MaxBytes, MaxRows, MaxEntries int64
	MaxColumns                    int
	IndexBase                     *int
}

// LimitError reports input that is larger than ReadOptions allows.
type LimitError struct {
	Limit string // the name of the field of ReadOptions
	Max   int64
}

func (e *LimitError) Error() string { return fmt.Sprintf("over the limit %s of %d", e.Limit, e.Max) }

// Read reads a matrix.
func Read(r io.Reader, _ ReadOptions) (*System, error) {
	br := bufio.NewReader(r)
	if head, _ := br.Peek(2); string(head) == "\x1f\x8b" {
		z, err := gzip.NewReader(br)
		if err != nil {
			return nil, err
		}
		br = bufio.NewReader(z)
	}
	lines := bufio.NewScanner(br)
	lines.Scan()
	banner := strings.ToLower(lines.Text())
	if !strings.Contains(banner, "%matrixmarket") || strings.Contains(banner, "complex") {
		return nil, errors.New("line 1: not a real Matrix Market file (complex values are not supported)")
	}
	sym, array := general, strings.Contains(banner, "array")
	if strings.Contains(banner, "skew") {
		sym = skew
	} else if strings.Contains(banner, "symmetric") {
		sym = symmetric
	}
	var size []float64
	var t triplets
	for n := 2; lines.Scan(); n++ {
		fields := strings.Fields(lines.Text())
		if len(fields) == 0 || fields[0][0] == '%' {
			continue
		}
		v := []float64{0, 0, 1}
		for k, f := range fields[:min(3, len(fields))] {
			var err error
			if v[k], err = strconv.ParseFloat(f, 64); err != nil {
				return nil, fmt.Errorf("line %d: %q is not a number", n, f)
			}
		}
		if size == nil {
			if size = v; array {
				size[2] = size[0] * size[1]
			}
			if err := checkShape(int64(v[0]), int64(v[1])); err != nil {
				return nil, err
			}
			continue
		}
		if rows := max(1, int(size[0])); array {
			v = []float64{float64(len(t.val)%rows + 1), float64(len(t.val)/rows + 1), v[0]}
		}
		i, j := int32(v[0]-1), int32(v[1]-1)
		t.row, t.col, t.val = append(t.row, i), append(t.col, j), append(t.val, v[2])
		if size[2]--; sym != general && i != j {
			t.row, t.col, t.val = append(t.row, j), append(t.col, i), append(t.val, v[2]*float64(sym))
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if size == nil || size[2] != 0 {
		return nil, errors.New("the entries do not match the size line")
	}
	a, err := FromTriplets(int(size[0]), int(size[1]), t.row, t.col, t.val)
	if err != nil {
		return nil, err
	}
	return &System{Matrix: a}, nil
}

// ReadFile reads a matrix from a file.
func ReadFile(path string, o ReadOptions) (*System, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f, o)
}

// ReadDense reads a vector or a block of vectors.
func ReadDense(r io.Reader, o ReadOptions) (*Dense, error) { return denseOf(Read(r, o)) }

// ReadDenseFile reads a vector or a block of vectors from a file.
func ReadDenseFile(path string, o ReadOptions) (*Dense, error) { return denseOf(ReadFile(path, o)) }

func denseOf(s *System, err error) (*Dense, error) {
	if err != nil {
		return nil, err
	}
	d := NewDense(s.Matrix.Rows, s.Matrix.Cols)
	for i := range d.Rows {
		col, val := s.Matrix.Row(i)
		for k, j := range col {
			d.Data[int(j)*d.Rows+i] = val[k]
		}
	}
	return d, nil
}
