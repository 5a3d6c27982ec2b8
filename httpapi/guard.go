package httpapi

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/amgsrv/amgsrv/httpapi/internal/problem"
)

const requestIDHeader = "X-Request-Id"

var requestIDSyntax = regexp.MustCompile(`^[\w.:-]{1,64}$`)

type requestIDKey struct{}

func requestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

// observe names, paces, logs and counts every request, and outlives its panics.
func (s *Server) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(plain http.ResponseWriter, r *http.Request) {
		began := time.Now()
		id := r.Header.Get(requestIDHeader)
		if !requestIDSyntax.MatchString(id) {
			id = strings.ToLower(rand.Text()[:16])
		}
		r = r.WithContext(context.WithValue(r.Context(), requestIDKey{}, id))
		w, body := s.pace(plain, r)
		r.Body = body
		w.Header().Set(requestIDHeader, id)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		defer func() {
			if fault := recover(); fault != nil {
				s.config.Logger.Error("panic", "request_id", id, "error", fault, "stack", string(debug.Stack()))
				writeProblem(w, r, errInternal)
			}
			w.finish()
			route := chi.RouteContext(r.Context()).RoutePattern()
			s.metrics.requests.WithLabelValues(route, strconv.Itoa(w.status)).Inc()
			level := slog.LevelInfo
			if w.status == http.StatusInternalServerError {
				level = slog.LevelError
			} else if w.status > http.StatusInternalServerError {
				level = slog.LevelWarn
			} else if w.status < 400 && r.Method == http.MethodGet {
				level = slog.LevelDebug // probes and polls
			}
			attrs := []slog.Attr{
				slog.String("request_id", id), slog.String("method", r.Method), slog.String("path", r.URL.Path),
				slog.Int("status", w.status), slog.String("remote", r.RemoteAddr), slog.Int64("bytes_in", body.bytes),
				slog.Int64("bytes_out", w.bytes), slog.Float64("seconds", time.Since(began).Seconds()),
			}
			if w.problem != nil {
				attrs = append(attrs, slog.String("code", string(w.problem.Code)), slog.String("detail", w.problem.Detail))
			}
			s.config.Logger.LogAttrs(r.Context(), level, "request", attrs...)
		}()
		next.ServeHTTP(w, r)
	})
}

// guard keeps web pages from using a server that their visitor can reach: by a name of theirs
// that resolves to it (DNS rebinding), or by a form or a script.
func (s *Server) guard(next http.Handler) http.Handler {
	var origins http.CrossOriginProtection
	return s.answer(func(w http.ResponseWriter, r *http.Request) error {
		if host := (&url.URL{Host: r.Host}).Hostname(); !s.knownHost(host) {
			return problem.New(problem.ForeignHost, "the Host %.100q is not this server: use localhost, or start it with --allow-host", host)
		}
		if origins.Check(r) != nil {
			return problem.New(problem.CrossOrigin, "pages of other origins may not write to this server")
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

func (s *Server) knownHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
		return true
	}
	host = strings.TrimSuffix(host, ".")
	return strings.EqualFold(host, "localhost") ||
		slices.ContainsFunc(s.config.Hosts, func(h string) bool { return h == "*" || strings.EqualFold(h, host) })
}

// authorized demands a token, if the server has any.
func (s *Server) authorized(h handler) handler {
	if len(s.tokens) == 0 {
		return h
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		given, known := sha256.Sum256([]byte(strings.TrimSpace(token))), 0
		for _, t := range s.tokens {
			known |= subtle.ConstantTimeCompare(t[:], given[:])
		}
		if known == 0 || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", `Bearer realm="amgsrv"`)
			return problem.New(problem.Unauthorized, "the token is missing or wrong: send one from the server's token file, as Authorization: Bearer TOKEN")
		}
		return h(w, r)
	}
}

// newID returns 130 random bits.
func newID() string { return strings.ToLower(rand.Text()) }
