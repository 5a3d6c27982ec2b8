package input

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxText = 1 << 20 // of a string, or of the options
	maxWord = 1100    // the longest exact decimal of a float64
)

// scanner reads JSON as it streams in. Unlike encoding/json it never holds the text, puts numbers
// straight into typed arrays, and knows the line of a fault.
type scanner struct {
	src     *bufio.Reader
	meter   *meter
	line    int
	err     error // of src
	scratch []byte
}

// scan starts on a text in UTF-8 or UTF-16, with or without a byte order mark.
func (m *meter) scan(src *bufio.Reader) *scanner {
	switch head, _ := src.Peek(3); {
	case string(head) == "\xef\xbb\xbf":
		_, _ = src.Discard(3)
	case len(head) < 2:
	case head[0] == 0xff || head[1] == 0:
		src = m.buffer(transform.NewReader(src, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder()))
	case head[0] == 0xfe || head[0] == 0:
		src = m.buffer(transform.NewReader(src, unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder()))
	}
	return &scanner{src: src, meter: m, line: 1}
}

func (s *scanner) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", s.line, fmt.Errorf(format, args...))
}

// next returns 0 at the end.
func (s *scanner) next() byte {
	if s.err != nil {
		return 0
	}
	c, err := s.src.ReadByte()
	s.err = err
	return c
}

func (s *scanner) back() {
	if s.err == nil {
		_ = s.src.UnreadByte()
	}
}

// peek skips blanks and returns the next byte.
func (s *scanner) peek() byte {
	for {
		switch c := s.next(); c {
		case '\n':
			s.line++
		case ' ', '\t', '\r':
		default:
			s.back()
			return c
		}
	}
}

// unexpected describes what stands where want should.
func (s *scanner) unexpected(want string) error {
	s.peek()
	if errors.Is(s.err, io.EOF) {
		return s.errorf("the JSON ends where %s should follow", want)
	} else if s.err != nil {
		return s.errorf("%w", s.err)
	}
	rest, _ := s.src.Peek(16)
	hint := ""
	switch c, _ := utf8.DecodeRune(rest); c {
	case '\'', '“', '”', '‘', '’':
		hint = `: JSON has straight double quotes (")`
	case ']', '}':
		hint = ": JSON has no comma after the last item"
	case '/', '#':
		hint = ": JSON has no comments"
	}
	found, _, _ := strings.Cut(string(rest), "\n")
	return s.errorf("the JSON has %q where %s should be%s", strings.TrimRight(found, "\r"), want, hint)
}

func (s *scanner) skip(c byte) bool {
	return s.peek() == c && s.next() == c
}

// end checks that nothing follows. Old Windows tools end a text with Ctrl-Z.
func (s *scanner) end() error {
	s.skip(0x1a)
	if s.peek(); !errors.Is(s.err, io.EOF) {
		return s.unexpected("its end")
	}
	return nil
}

func (s *scanner) null() bool {
	if s.peek() != 'n' {
		return false
	}
	word, _ := s.src.Peek(4)
	if string(word) != "null" {
		return false
	}
	_, _ = s.src.Discard(4)
	return true
}

// sequence calls item for each item between the brackets.
func (s *scanner) sequence(open, shut byte, item func() error) error {
	if !s.skip(open) {
		return s.unexpected(string(open))
	}
	if s.skip(shut) {
		return nil
	}
	for {
		if err := item(); err != nil {
			return err
		}
		if !s.skip(',') {
			if !s.skip(shut) {
				return s.unexpected("a comma or " + string(shut))
			}
			return nil
		}
	}
}

func (s *scanner) array(item func() error) error { return s.sequence('[', ']', item) }

func (s *scanner) object(member func(key string) error) error {
	return s.sequence('{', '}', func() error {
		key, err := s.text()
		if err != nil {
			return err
		}
		if !s.skip(':') {
			return s.unexpected("a colon")
		}
		return member(key)
	})
}

// word returns a number or a bare word. It is valid until the next call.
func (s *scanner) word() []byte {
	s.scratch = s.scratch[:0]
	for s.peek(); len(s.scratch) <= maxWord; {
		c := s.next()
		if (c < '0' || c > '9') && c != '.' && c != '-' && c != '+' && (c|0x20 < 'a' || c|0x20 > 'z') {
			s.back()
			break
		}
		s.scratch = append(s.scratch, c)
	}
	return s.scratch
}

func (s *scanner) text() (text string, err error) {
	if s.peek() != '"' {
		return "", s.unexpected("a name in double quotes")
	}
	quoted, err := s.raw()
	if err == nil {
		err = json.Unmarshal(quoted, &text)
	}
	return text, err
}

// raw returns the text of a string or an object, which encoding/json has checked.
func (s *scanner) raw() ([]byte, error) {
	if c := s.peek(); c != '"' && c != '{' {
		return nil, s.unexpected(`an object, as in {"rtol": 1e-10},`)
	}
	var text []byte
	first := s.line
	for depth, quoted, escaped := 0, false, false; len(text) == 0 || depth > 0 || quoted; {
		c := s.next()
		if s.err != nil {
			return nil, s.unexpected("a closing quote or brace")
		}
		if text = append(text, c); len(text) > maxText {
			return nil, s.errorf("a string or the options are longer than %d bytes", maxText)
		}
		switch {
		case c == '\n':
			s.line++
		case escaped:
			escaped = false
		case c == '"':
			quoted = !quoted
		case quoted:
			escaped = c == '\\'
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		s.line = first + strings.Count(string(text[:fault.Offset]), "\n")
		return nil, s.errorf(`%w; JSON looks like {"rtol": 1e-10}, and a shell needs single quotes around it`, fault)
	}
	return text, nil
}

func parseReal(word []byte) (float64, error) {
	v, err := strconv.ParseFloat(string(word), 64)
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange), len(word) > maxWord:
		return 0, errors.New("is not a number")
	case math.IsNaN(v) || math.IsInf(v, 0):
		return 0, errors.New("is not a finite number")
	}
	return v, nil
}

// parseWhole also reads 3.0, as languages without integers write it.
func parseWhole[T int32 | int64](word []byte) (T, error) {
	v, err := parseReal(word)
	switch {
	case err != nil || v != math.Trunc(v):
		return 0, errors.New("is not a whole number")
	case math.Abs(v) > 1<<53 || int64(T(int64(v))) != int64(v):
		return 0, errors.New("is out of range")
	}
	return T(v), nil
}

// bound is the most numbers that a list may have, and the error for more.
type bound struct {
	most int64
	over func() error
}

// list collects numbers in blocks, so that growing it neither copies nor doubles.
type list[T any] struct {
	bound
	full [][]T
	last []T
	n    int64
}

func (l *list[T]) read(s *scanner, parse func([]byte) (T, error)) error {
	word := s.word()
	if len(word) == 0 {
		if s.peek() == '"' {
			return s.errorf("entry %d (counted from 0) is a string: write numbers without quotes", l.n)
		}
		return s.unexpected("a number")
	}
	v, err := parse(word)
	if err != nil {
		return s.errorf("entry %d (counted from 0), %.40s, %w", l.n, word, err)
	}
	if l.n >= l.most {
		return l.over()
	}
	if len(l.last) == cap(l.last) {
		block := min(max(l.n, 256), 1<<17)
		if err := s.meter.take(16 * block); err != nil { // and as much again for join
			return err
		}
		l.full, l.last = append(l.full, l.last), make([]T, 0, block)
	}
	l.last = append(l.last, v)
	l.n++
	return nil
}

// join never returns nil.
func (l *list[T]) join() []T {
	all := make([]T, 0, l.n)
	for _, block := range l.full {
		all = append(all, block...)
	}
	return append(all, l.last...)
}

// readList reads a list of numbers, or one number alone, as MATLAB writes a list of one.
func readList[T any](s *scanner, parse func([]byte) (T, error), b bound) (_ []T, err error) {
	l := list[T]{bound: b}
	if s.peek() == '[' {
		err = s.array(func() error { return l.read(s, parse) })
	} else {
		err = l.read(s, parse)
	}
	if err != nil {
		return nil, err
	}
	return l.join(), nil
}
