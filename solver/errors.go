package solver

import (
	"errors"
	"fmt"
)

// The kinds of error that this package returns. Test for them with errors.Is.
var (
	// ErrInvalid means that the input or the options are wrong.
	ErrInvalid = errors.New("invalid input")
	// ErrNotConverged means that the solve ran, or was cancelled, and missed the tolerance.
	// The best x and the report are returned with it.
	ErrNotConverged = errors.New("not converged")
	// ErrNoResources means that memory ran out or that a device is missing.
	ErrNoResources = errors.New("no resources")
	// ErrDeviceLost means that a device failed and cannot be used again.
	ErrDeviceLost = errors.New("device lost")
	// ErrClosed means that the solver was used after Close, or did not come from New.
	ErrClosed = errors.New("solver is closed")
)

// kindError is an error of one of the kinds above, whose message is the cause alone.
type kindError struct{ kind, cause error }

func (e kindError) Error() string   { return e.cause.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.cause} }

// invalidf formats an error that is an ErrInvalid.
func invalidf(format string, args ...any) error {
	return kindError{ErrInvalid, fmt.Errorf(format, args...)}
}
