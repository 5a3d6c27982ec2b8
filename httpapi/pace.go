package httpapi

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/amgsrv/amgsrv/httpapi/internal/problem"
	"github.com/amgsrv/amgsrv/internal/size"
)

// statusHungUp is nginx's code for a client that left before the answer. It is only logged.
const statusHungUp = 499

// patience is the time that the server will still spend waiting for a client. Bytes earn it back.
type patience struct {
	config *Config
	left   time.Duration
	bytes  int64
}

// wait runs one read or write under a deadline.
func (p *patience) wait(setDeadline func(time.Time) error, transfer func() (int, error)) (int, error) {
	began := time.Now()
	_ = setDeadline(began.Add(p.left)) // a connection without deadlines goes unpaced
	n, err := transfer()
	p.bytes += int64(n)
	earned := time.Duration(float64(n) / float64(p.config.ClientRate) * float64(time.Second))
	p.left = min(p.config.ClientTimeout, p.left-time.Since(began)+earned)
	return n, err
}

// pace wraps a request's two directions, against slow clients and large bodies.
func (s *Server) pace(w http.ResponseWriter, r *http.Request) (*pacedWriter, *pacedBody) {
	control, p := http.NewResponseController(w), patience{config: &s.config, left: s.config.ClientTimeout}
	body := &pacedBody{ReadCloser: r.Body, control: control, patience: p}
	if r.ContentLength == 0 {
		body.err = io.EOF
	} else {
		_ = control.SetReadDeadline(time.Now().Add(p.left)) // net/http reads on where a handler does not
	}
	return &pacedWriter{ResponseWriter: w, control: control, patience: p}, body
}

type pacedBody struct {
	io.ReadCloser
	control *http.ResponseController
	err     error
	patience
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.wait(b.control.SetReadDeadline, func() (int, error) { return b.ReadCloser.Read(p) })
	switch {
	case b.bytes > b.config.BodyBytes:
		n, b.err = 0, b.config.overBody()
	case errors.Is(err, io.EOF):
		_ = b.control.SetReadDeadline(time.Time{}) // or it would end the solve that follows
		b.err = io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.err = problem.New(problem.SlowClient, "the body stalled for %v (--client-timeout), or came at under %s a second (--client-min-rate)",
			b.config.ClientTimeout, size.Format(b.config.ClientRate))
	case err != nil:
		b.err = problem.Bad("the body broke off after %d bytes: %v", b.bytes, err)
	}
	return n, b.err
}

func (c *Config) overBody() error {
	return problem.Over("the request's body", size.Format(c.BodyBytes), "--max-body-size")
}

// pacedWriter also remembers the answer, for the log.
type pacedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
	status  int
	problem *problem.Error
	patience
}

func (w *pacedWriter) WriteHeader(status int) {
	if w.status == 0 {
		w.status = status
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *pacedWriter) Write(p []byte) (total int, err error) {
	w.WriteHeader(http.StatusOK)
	for piece := range slices.Chunk(p, 256<<10) {
		n, err := w.wait(w.control.SetWriteDeadline, func() (int, error) { return w.ResponseWriter.Write(piece) })
		if total += n; err != nil {
			return total, err
		}
	}
	return total, nil
}

// FlushError is what http.ResponseController calls. It leaves no deadline behind, which under
// HTTP/2 would end a stream that merely has nothing to say.
func (w *pacedWriter) FlushError() error {
	w.WriteHeader(http.StatusOK)
	_, err := w.wait(w.control.SetWriteDeadline, func() (int, error) { return 0, w.control.Flush() })
	_ = w.control.SetWriteDeadline(time.Time{})
	return err
}

// finish bounds the writing of what net/http has buffered.
func (w *pacedWriter) finish() {
	_ = w.control.SetWriteDeadline(time.Now().Add(w.config.ClientTimeout))
	if w.status == 0 {
		w.status = statusHungUp
		w.ResponseWriter.WriteHeader(http.StatusServiceUnavailable) // never an empty 200
	}
}
