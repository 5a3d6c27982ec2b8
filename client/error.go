package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/amgsrv/amgsrv/solver"
)

// Error is a server's refusal. With errors.Is it matches the error that package solver would
// have returned: solver.ErrInvalid, ErrNotConverged, ErrNoResources or ErrDeviceLost.
type Error struct {
	Status int    `json:"-"`      // the HTTP status
	Code   string `json:"code"`   // stable, as in "bad_input"
	Detail string `json:"detail"` // the cause and the fix
}

func (e *Error) Error() string { return e.Detail }

// Is reports whether target is the solver's error of the same meaning.
func (e *Error) Is(target error) bool {
	switch e.Code {
	case "device_lost":
		return target == solver.ErrDeviceLost
	case "no_such_device":
		return target == solver.ErrNoResources
	}
	switch e.Status {
	case http.StatusBadRequest:
		return target == solver.ErrInvalid
	case http.StatusUnprocessableEntity:
		return target == solver.ErrNotConverged
	case http.StatusRequestEntityTooLarge, http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusInsufficientStorage:
		return target == solver.ErrNoResources
	}
	return false
}

// readError also copes with replies that are not ours, such as a proxy's.
func readError(status int, body io.Reader) *Error {
	text, _ := io.ReadAll(io.LimitReader(body, 64<<10))
	e := &Error{Status: status}
	if json.Unmarshal(text, e) != nil || e.Detail == "" {
		e.Detail = fmt.Sprintf("the server answered %d %s: %.200q", status, http.StatusText(status), text)
	}
	return e
}
