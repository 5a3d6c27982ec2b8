package sparse

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
)

var bundleFile = regexp.MustCompile(`(?i)^([^.].*?)\.(mtx|mm|rb|hb|[rpic][suzrh][ae])(\.(gz|zst|bz2))?$`)

// memberRole says what a file of a bundle is. The SuiteSparse Matrix Collection packs NAME/NAME.mtx
// with NAME_b.mtx, NAME_coord.mtx and others that a solve does not need.
func memberRole(name string) string {
	match := bundleFile.FindStringSubmatch(path.Base(name))
	if match == nil {
		return ""
	}
	stem, folder := match[1], path.Base(path.Dir(name))
	last := stem[strings.LastIndexAny(stem, "_.")+1:]
	switch {
	case stem == folder:
		return "matrix"
	case strings.HasPrefix(stem, folder+"_") && stem != folder+"_"+last:
		return ""
	case last == "b" || last == "rhs":
		return "right-hand side"
	case last == "coord":
		return "coordinates"
	case last == "x" || strings.HasPrefix(stem, folder+"_"):
		return ""
	}
	return "matrix"
}

// bundle reads a tar archive that holds one matrix.
func (r *reader) bundle(in io.Reader, depth int) (*content, error) {
	var c *content
	vectors, names := map[string]*Dense{}, map[string]string{}
	outer, wantDense := r.path, r.wantDense
	defer func() { r.path, r.wantDense = outer, wantDense }()
	r.path = ""
	for archive := tar.NewReader(in); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("the tar archive is damaged or truncated: %w", err)
		}
		role := memberRole(h.Name)
		if role == "" || h.Typeflag != tar.TypeReg {
			continue
		}
		if names[role] != "" {
			return nil, fmt.Errorf("both %.80q and %.80q could be the archive's %s: unpack it and name one", names[role], h.Name, role)
		}
		if names[role], r.wantDense = h.Name, role != "matrix"; r.wantDense {
			vectors[role], err = r.vectors(r.parse(archive, depth+1))
		} else {
			c, err = r.parse(archive, depth+1)
		}
		if errors.Is(r.failure, io.ErrUnexpectedEOF) {
			r.failure = fmt.Errorf("the tar archive ends inside %.80q: %w", h.Name, r.failure)
		}
		if err != nil {
			return nil, fmt.Errorf("%.80q: %w", h.Name, err)
		}
	}
	if c == nil {
		return nil, errors.New("the tar archive holds no matrix named NAME.mtx or NAME.rb")
	}
	return c, r.attach(c, vectors["right-hand side"], vectors["coordinates"])
}

func (r *reader) attach(c *content, rhs, coordinates *Dense) error {
	var rows int
	if c.table != nil {
		rows = c.table.Rows
	} else {
		rows = c.Matrix.Rows
	}
	if rhs != nil {
		if c.RHS = rhs; rhs.Rows != rows {
			return fmt.Errorf("the archive's right-hand side has %d rows, but its matrix has %d", rhs.Rows, rows)
		}
	}
	if d := coordinates; d != nil && d.Rows > 0 && rows%d.Rows == 0 && d.Cols <= 3 {
		c.Coordinates = d
	} else if d != nil {
		r.note("the archive's %d x %d coordinates do not fit the matrix and were passed over", d.Rows, d.Cols)
	}
	return nil
}
