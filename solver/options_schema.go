package solver

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/amgsrv/amgsrv/internal/suggest"
)

// OptionKey describes one option, for programs that offer the options as flags or forms.
type OptionKey struct {
	Name    string   // as in JSON: max_iterations
	Type    string   // as in JSON Schema: number, integer, boolean or string
	Default string   // "auto" where the solver chooses
	Values  []string // the choices besides "auto", if there is a closed list
	Help    string
}

// OptionKeys lists every option, the common ones first.
func OptionKeys() []OptionKey {
	var keys []OptionKey
	for _, s := range new(Options).schema() {
		key := OptionKey{Name: s.name, Default: s.byDefault, Help: s.help}
		key.Type, key.Values = s.field.describe()
		keys = append(keys, key)
	}
	return keys
}

const (
	auto          = "auto"
	maxPartitions = 1024 // more than one process takes, since a report names the device of every rank
	maxCount      = math.MaxInt32
)

// setting is a row of the schema, bound to a field of one Options.
type setting struct {
	name, byDefault string
	field           field
	help            string
}

// schema is the one table behind JSON, flags, PETSc's options and validation.
func (o *Options) schema() []setting {
	return []setting{
		{"rtol", "1e-8", number{&o.Rtol, math.MaxFloat64}, "converged means |b - A x| <= max(rtol |b|, atol)"},
		{"atol", "0", number{&o.Atol, math.MaxFloat64}, "absolute tolerance on |b - A x|"},
		{"relative_to", "rhs", oneOf(&o.RelativeTo, "rhs initial"), "what rtol is relative to; initial is |b - A x0|"},
		{"norm", "2", oneOf(&o.Norm, "1 2 inf"), "norm of the stopping test"},
		{"max_iterations", "1000", count{&o.MaxIterations, 1, maxCount}, "iteration limit, over all attempts"},
		{"transpose", "false", toggle{&o.Transpose}, "solve with the transposed matrix"},
		{"recycle", "false", toggle{&o.Recycle}, "in a time loop, start cg from the corrections of the last solves"},
		{"devices", auto, deviceNames{&o.Devices}, "one entry per partition, as in cpu, gpu0 or gpu0,gpu1; gpu is all GPUs"},
		{"preconditioner", auto, oneOf(&o.Preconditioner, "multigrid schur cpr maxwell ilu lu none"), "preconditioner"},
		{"krylov", auto, oneOf(&o.Krylov, "cg fgmres bicgstab minres none"), "outer iteration"},
		{"coarsening", auto, oneOf(&o.Coarsening, "classical smoothed-aggregation aggregation air"), "how coarse levels are made"},
		{"smoother", auto, oneOf(&o.Smoother, "l1-jacobi chebyshev gauss-seidel ilu"), "smoother on each level"},
		{"cycle", auto, oneOf(&o.Cycle, "v w f k"), "multigrid cycle"},
		{"precision", auto, oneOf(&o.Precision, "double mixed"), "mixed lets the cycle and the iteration use float32; the answer is checked in float64"},
		{"block_size", auto, count{&o.BlockSize, 1, maxCount}, "unknowns per node, interleaved"},
		{"fallback", "true", toggle{&o.Fallback}, "try stronger methods when the first fails"},
		{"strength_threshold", auto, number{&o.StrengthThreshold, 1}, "relative size, 0 to 1, from which a connection is strong"},
		{"interpolation_max_entries", auto, count{&o.InterpolationMaxEntries, 1, maxCount}, "entries kept in a row of classical interpolation"},
		{"aggressive_levels", auto, optionalCount{&o.AggressiveLevels, 100}, "number of finest levels that coarsen aggressively"},
		{"pre_sweeps", auto, optionalCount{&o.PreSweeps, 100}, "smoothing sweeps before the coarse correction"},
		{"post_sweeps", auto, optionalCount{&o.PostSweeps, 100}, "smoothing sweeps after the coarse correction"},
		{"max_levels", auto, count{&o.MaxLevels, 1, maxCount}, "most levels in the hierarchy"},
		{"coarsest_rows", auto, count{&o.CoarsestRows, 0, maxCount}, "coarsening stops at this many rows"},
		{"replicate_rows", auto, count{&o.ReplicateRows, 0, maxCount}, "levels of at most this many rows are copied to every partition"},
		{"restart", auto, count{&o.Restart, 1, 10000}, "iterations between restarts of fgmres"},
		{"amgx_config", "", verbatim{&o.AMGXConfig}, "an AMGX configuration, JSON or key=value; the other options take precedence"},
	}
}

// field converts one field of Options to and from text. The empty text is the unset field.
// A set that fails changes nothing, and none writes through a pointer that a copy may share.
type field interface {
	get() string
	set(text string) error
	describe() (jsonType string, values []string)
}

// number is a float from 0 to limit.
type number struct {
	p     **float64
	limit float64
}

func (number) describe() (string, []string) { return "number", nil }

func (f number) get() string {
	if *f.p == nil {
		return ""
	}
	return strconv.FormatFloat(**f.p, 'g', -1, 64)
}

func (f number) set(text string) error {
	if text == "" {
		*f.p = nil
		return nil
	}
	v, err := strconv.ParseFloat(text, 64)
	switch {
	case err == nil && v >= 0 && v <= f.limit:
		*f.p = &v
		return nil
	case f.limit == math.MaxFloat64:
		return errors.New("must be a finite number, 0 or more")
	}
	return fmt.Errorf("must be a number from 0 to %g", f.limit)
}

// parseCount also reads 1e3 and 50.0, which is how some languages write whole numbers.
func parseCount(text string, lo, hi int) (int, error) {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || v != math.Trunc(v) || v < float64(lo) || v > float64(hi) {
		return 0, fmt.Errorf("must be a whole number from %d to %d", lo, hi)
	}
	return int(v), nil
}

// count is an int whose zero means unset. Where lo allows a written 0, it is kept as 1:
// those are thresholds on rows, for which the two mean the same.
type count struct {
	p      *int
	lo, hi int
}

func (count) describe() (string, []string) { return "integer", nil }

func (f count) get() string {
	if *f.p == 0 {
		return ""
	}
	return strconv.Itoa(*f.p)
}

func (f count) set(text string) error {
	if text == "" {
		*f.p = 0
		return nil
	}
	v, err := parseCount(text, f.lo, f.hi)
	if err == nil {
		*f.p = max(v, 1)
	}
	return err
}

// optionalCount is an int for which zero is a setting.
type optionalCount struct {
	p  **int
	hi int
}

func (optionalCount) describe() (string, []string) { return "integer", nil }

func (f optionalCount) get() string {
	if *f.p == nil {
		return ""
	}
	return strconv.Itoa(**f.p)
}

func (f optionalCount) set(text string) error {
	if text == "" {
		*f.p = nil
		return nil
	}
	v, err := parseCount(text, 0, f.hi)
	if err == nil {
		*f.p = &v
	}
	return err
}

// toggle is a bool, in any of PETSc's spellings.
type toggle struct{ p **bool }

func (toggle) describe() (string, []string) { return "boolean", nil }

func (f toggle) get() string {
	if *f.p == nil {
		return ""
	}
	return strconv.FormatBool(**f.p)
}

func (f toggle) set(text string) error {
	switch strings.ToLower(text) {
	case "":
		*f.p = nil
	case "true", "yes", "on", "1":
		*f.p = new(true)
	case "false", "no", "off", "0":
		*f.p = new(false)
	default:
		return errors.New("must be true or false")
	}
	return nil
}

// word is one of a closed list.
type word struct {
	p      *string
	values []string
}

func oneOf(p *string, values string) word { return word{p, strings.Fields(values)} }

func (f word) describe() (string, []string) { return "string", f.values }
func (f word) get() string                  { return *f.p }

func (f word) set(text string) error {
	text = strings.ReplaceAll(strings.ToLower(text), "_", "-")
	if text != "" && !slices.Contains(f.values, text) {
		return fmt.Errorf("must be one of auto, %s (nearest: %s)", strings.Join(f.values, ", "), suggest.Nearest(text, f.values))
	}
	*f.p = text
	return nil
}

// deviceNames is a list of devices. Whether they exist is found out at setup.
type deviceNames struct{ p *string }

var deviceSyntax = regexp.MustCompile(`^(cpu|gpu(0|[1-9]\d{0,3})?)$`)

func (deviceNames) describe() (string, []string) { return "string", nil }
func (f deviceNames) get() string                { return *f.p }

func (f deviceNames) set(text string) error {
	if strings.Count(text, ",") >= maxPartitions {
		return fmt.Errorf("must name at most %d partitions", maxPartitions)
	}
	names := strings.Split(strings.ToLower(text), ",")
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
		if text != "" && !deviceSyntax.MatchString(names[i]) {
			return errors.New("must be auto, gpu, or a list of devices such as cpu, gpu0 or gpu0,gpu1")
		}
	}
	*f.p = strings.Join(names, ",")
	return nil
}

// verbatim is free text.
type verbatim struct{ p *string }

func (verbatim) describe() (string, []string) { return "string", nil }
func (f verbatim) get() string                { return *f.p }
func (f verbatim) set(text string) error      { *f.p = text; return nil }
