package sparse

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/amgsrv/amgsrv/internal/formats/text"
)

// A table is text with no banner: triplets, a dense matrix or vectors, perhaps below titles.
// This file finds its layout from the first lines.
type table struct {
	*reader
	src *text.Source
	text.Dialect
	names  []string   // of the columns, if a header gives them
	sample [][][]byte // the cells of the first rows
	whole  bool       // the sample has all rows
	size   []int64    // a first row that is shorter than the others
}

const (
	maxTitleLines = 100
	sampleRows    = 200
)

// text reads any text format but Harwell-Boeing.
func (r *reader) text(src *text.Source) (*content, error) {
	var titles [][]byte
	var first error
	for ; ; src.Skip() {
		line, ok := src.Peek()
		if !ok && first == nil {
			return nil, src.Errorf("the file is empty but for comments and blank lines")
		}
		if !ok || len(titles) > maxTitleLines {
			return nil, first
		}
		if isBanner(line) {
			return r.market(src)
		}
		if words := headerWords(line); len(words) > 1 && (words[0] == "amgx" || words[0] == "nvamg") && hasPrefix(line, "%%") {
			return nil, src.Errorf("AMGX's line must come after the %%%%MatrixMarket banner")
		}
		if len(text.Plain.Split(nil, line[:min(len(line), 1024)])) == 0 || len(bytes.Trim(line, " \t,;|\"")) == 0 {
			continue
		}
		if isData(line) {
			break
		}
		if titles = append(titles, bytes.Clone(line)); first == nil {
			first = src.Errorf("%s begins no known format, and no rows of numbers follow", text.Quote(line))
		}
	}
	if len(titles) > 0 {
		r.note("%d line(s) above the numbers, from %s on, were taken as titles", len(titles), text.Quote(titles[0]))
	}
	t := &table{reader: r, src: src}
	if err := t.survey(titles); err != nil {
		return nil, err
	}
	return t.read()
}

var (
	// numberLike matches a number, also a spoilt or missing one, so that its row is not taken for a title.
	numberLike = regexp.MustCompile(`(?i)^([-+−(<>~$€£]*[.,]?\p{Nd}.*|[-+]?(nan|inf|infinity)|n/?a|null|none|#\S+|[-?*]+)$`)
	dateLike   = regexp.MustCompile(`^\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b|^\d+[A-Za-z]{1,2}$|^[-=*]{3,}$`)
)

// isData tells a row of numbers from a title: it starts like a number, and most of it is so.
func isData(line []byte) bool {
	line = line[:min(len(line), 1024)]
	words := bytes.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(" \t,;|\"'\u00a0\ufeff", c) })
	numbers := 0
	for k, w := range words {
		if numberLike.Match(w) && (len(words) == 1 && isDigit(w[0]) && len(w) < 8 || !dateLike.Match(w)) {
			numbers++
		} else if k == 0 {
			return false
		}
	}
	return 2*numbers >= len(words)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// separatorOf returns what separates the numbers of a line. A comma does, unless it is quoted or
// blanks separate numbers that have it inside.
func separatorOf(line []byte) byte {
	line = line[:min(len(line), 1024)]
	if i := bytes.IndexAny(line, ";|"); i >= 0 {
		return line[i]
	}
	words := text.Plain.Split(nil, line)
	if len(words) > 1 && !slices.ContainsFunc(words, func(w []byte) bool { return !text.Numeric(w) || w[0] == ',' || w[len(w)-1] == ',' }) {
		return ' '
	}
	if len(words) == 1 && line[0] == '"' && text.Numeric(words[0]) || !slices.ContainsFunc(words, func(w []byte) bool { return bytes.Contains(w, []byte{','}) }) {
		return ' '
	}
	return ','
}

// split fills the sample.
func (t *table) split() {
	lines, all := t.src.Sample()
	t.sample = nil
	for len(lines) > 0 && len(t.sample) < sampleRows {
		var line []byte
		line, lines = text.Cut(lines)
		if cells := t.Split(nil, line); len(cells) > 0 {
			t.sample = append(t.sample, cells)
		}
	}
	t.whole = all && len(bytes.TrimSpace(lines)) == 0
}

// survey finds the dialect, the header and a size line, and leaves the source at the first row of data.
func (t *table) survey(titles [][]byte) error {
	// The second row tells more than the first, which may be a size.
	t.Dialect = text.Plain
	lines, _ := t.src.Sample()
	for rows := 0; len(lines) > 0 && rows < 2 && t.Separator == ' '; {
		var line []byte
		if line, lines = text.Cut(lines); len(t.Split(nil, line[:min(len(line), 1024)])) > 0 {
			t.Separator, rows = separatorOf(line), rows+1
		}
	}
	if t.split(); len(t.sample) == 0 {
		return t.src.Errorf("there are no numbers")
	}
	if t.Separator == ',' {
		if err := t.settleComma(titles); err != nil {
			return err
		}
	}
	first, second := t.sample[0], t.sample[min(1, len(t.sample)-1)]
	size, integers := wholeNumbers(first)
	switch {
	case len(first) == len(second) && len(first[0]) == 0 && len(second[0]) > 0: // pandas: ",0,1" over an index
		line, _ := t.src.Peek()
		titles = append(titles, bytes.Clone(line))
		t.skipRow()
	case integers && len(first) <= 2 && len(first) != len(second):
		t.size = size
		t.skipRow()
	}
	t.findNames(titles)
	lines, _ = t.src.Sample()
	skip := 0
	if !t.wantDense && len(t.sample) > 0 && len(t.sample[0]) == 3 {
		skip = 2
	}
	return t.FindMark(lines, t.src.Line(), skip)
}

func (t *table) skipRow() {
	t.src.PeekCells(t.Dialect)
	t.src.Skip()
	t.split()
}

// findNames takes the lowest title with a cell for each column as the header. A row of units may lie below.
func (t *table) findNames(titles [][]byte) {
	for k := len(titles) - 1; k >= 0 && len(t.sample) > 0; k-- {
		cells := t.Split(nil, titles[k])
		if len(cells) != len(t.sample[0]) && t.Separator == ' ' {
			cells = text.Dialect{Separator: '\t'}.Split(nil, titles[k])
			if bytes.HasPrefix(titles[k], []byte{'\t'}) {
				cells = slices.Insert(cells, 0, nil)
			}
		}
		if len(cells) != len(t.sample[0]) {
			continue
		}
		names := make([]string, len(cells))
		for c, cell := range cells {
			names[c] = strings.ToLower(string(cell))
		}
		if t.names == nil || tripletCells(names) != nil {
			t.names = names
		}
	}
}

// settleComma decides whether rows like 1,5 hold one number or two.
func (t *table) settleComma(titles [][]byte) error {
	single, two := false, false
	for k, row := range t.sample {
		switch {
		case len(row) > 2 || slices.ContainsFunc(row, func(c []byte) bool { return len(c) == 0 || bytes.ContainsAny(c, ".,") }):
			return nil
		case len(row) == 1:
			n, _ := text.Int(row[0], '.') // the first row may be the count of the others
			single = single || k > 0 || n < int64(len(t.sample)-1) || t.whole && n >= int64(len(t.sample))
		case !text.Bare(row[0]) || !isDigit(row[1][0]):
			return nil
		default:
			two = true
			single = single || string(row[0]) == "-0" || len(row[1]) > 1 && row[1][0] == '0' ||
				len(row[1]) > 10 || bytes.ContainsAny(row[1], "eE")
		}
	}
	lines, _ := t.src.Sample()
	if !two || !single && (bytes.Contains(lines, []byte(", ")) || bytes.Contains(lines, []byte(`",`))) {
		return nil
	}
	if len(titles) > 0 && !single {
		if len(t.Split(nil, titles[len(titles)-1])) == 2 {
			return nil
		}
		single = len(text.Plain.Split(nil, titles[len(titles)-1])) == 1
	}
	if !single {
		line, _ := t.src.Peek()
		return t.src.Errorf("%s is ambiguous: it may be one number with a decimal comma, or two numbers; "+
			"use decimal points, or add a header row that names each column", text.Quote(line))
	}
	t.Separator = ' '
	t.split()
	return nil
}

// filled returns the positions of the first row's cells that are not empty.
func (t *table) filled() (cells []int) {
	for k, cell := range t.sample[0] {
		if len(cell) > 0 {
			cells = append(cells, k)
		}
	}
	return cells
}

// layout reads the given cells, and lets others be if a header names them.
func (t *table) layout(indices int, cells []int) *text.Layout {
	l := &text.Layout{Dialect: t.Dialect, Indices: indices, Values: len(cells) - indices, Hi: [2]int64{maxDimension, maxDimension}}
	if len(cells) < len(t.sample[0]) || !slices.IsSorted(cells) {
		l.Cells, l.Width = cells, len(t.names)
	}
	return l
}

var columnNames = [...]*regexp.Regexp{
	regexp.MustCompile(`^(i|ia|ii|r|rows?|irn|irow|row[ _.-]?(index|indices|idx|ind|id|no|number))$`),
	regexp.MustCompile(`^(j|ja|jj|c|cols?|columns?|jcn|jcol|icol|col(umn)?[ _.-]?(index|indices|idx|ind|id|no|number))$`),
	regexp.MustCompile(`^(v|x|s|a|a_?ij|vals?|values?|data|entry|weight|coeff?(icient)?|re|real)$`),
}

// tripletCells returns the positions of the row, the column and the value, if the names tell them.
func tripletCells(names []string) []int {
	var cells []int
	for _, pattern := range columnNames {
		cells = append(cells, slices.IndexFunc(names, pattern.MatchString))
	}
	if len(names) == 3 && cells[2] < 0 {
		cells[2] = 3 - cells[0] - cells[1]
	}
	if slices.Min(cells) < 0 {
		return nil
	}
	return cells
}

func (t *table) read() (*content, error) {
	if len(t.sample) == 0 {
		return nil, t.src.Errorf("there are no numbers")
	}
	if slices.ContainsFunc(t.names, func(s string) bool { return s == "im" || strings.HasPrefix(s, "imag") }) {
		return nil, text.ErrComplex
	}
	if indices := t.hypreIndices(); indices > 0 {
		return t.hypre(t.src, indices)
	}
	if cells := tripletCells(t.names); cells != nil {
		return t.triplets(cells)
	}
	cells := t.filled()
	if t.hasIndexColumn() && len(cells) > 1 && cells[0] == 0 {
		cells = cells[1:]
	} else if err := t.checkUnnamedIndex(&cells); err != nil {
		return nil, err
	}
	if !t.wantDense && len(cells) == 3 {
		return t.triplets(cells)
	}
	c, err := t.dense(cells)
	if err == nil && !t.wantDense && !c.vector {
		err = checkDenseMatrix(c.table)
	}
	return c, err
}

// checkDenseMatrix refuses a table that is more likely something else than a matrix written out in full.
func checkDenseMatrix(d *Dense) error {
	indexed := d.Cols == 4 && !slices.ContainsFunc(d.Data[:2*d.Rows], func(v float64) bool { return v < 1 || v != float64(int64(v)) })
	switch {
	case d.Cols == 4 && d.Rows != 4:
		return fmt.Errorf("there are 4 columns; if they are row, column, real and imaginary part, %w", text.ErrComplex)
	case indexed:
		return errors.New("4 rows of 4 numbers are ambiguous: they may be a matrix in full, or complex triplets; save it as Matrix Market")
	case d.Rows != d.Cols:
		return fmt.Errorf("%d rows of %d numbers are neither triplets (row, column, value) nor square, so they are %w", d.Rows, d.Cols, ErrVector)
	}
	return nil
}

// hypreIndices returns 2 for a part of a hypre matrix, 1 for one of a vector, and otherwise 0.
func (t *table) hypreIndices() int {
	ranges, ok := wholeNumbers(t.sample[0])
	if !ok || t.Separator != ' ' || t.size != nil || len(ranges) != 2 && len(ranges) != 4 ||
		slices.ContainsFunc(t.sample[0], func(c []byte) bool { return !text.Bare(c) }) {
		return 0
	}
	if ijPartName.MatchString(t.path) {
		return len(ranges) / 2
	}
	if len(ranges) == 4 && slices.ContainsFunc(t.sample, func(row [][]byte) bool { return len(row) == 3 }) && !t.wantDense {
		return 2
	}
	// A vector's lines count from the first number of the header up to the second.
	count := min(ranges[1]-ranges[0]+1, int64(len(t.sample)-1))
	if len(ranges) == 4 || count < 1 || !counts(t.sample[1:count+1], ranges[0]) || len(t.sample[1]) != 2 || count < 3 && text.Bare(t.sample[1][1]) {
		return 0
	}
	return 1
}

// counts tells whether the rows' first cells count up from the given number.
func counts(rows [][][]byte, from int64) bool {
	for k, row := range rows {
		if i, ok := text.Int(row[0], '.'); !ok || i != from+int64(k) {
			return false
		}
	}
	return true
}
