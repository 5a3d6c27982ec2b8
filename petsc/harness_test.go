package petsc

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/amgsrv/amgsrv/internal/mpi/mpitest"
	"github.com/amgsrv/amgsrv/internal/testenv"
	_ "github.com/amgsrv/amgsrv/solver" // the library holds it, which go test's cache must know
)

// build is the directory of the Makefile's products.
var build string

func TestMain(m *testing.M) {
	var err error
	if build, err = os.MkdirTemp("", "amgsrv-petsc"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(build)
	m.Run()
}

var made = map[string]bool{}

// noteSources looks at the files that make will, so that go test's cache sees them change.
func noteSources() {
	sources, _ := filepath.Glob("*/*")
	for _, path := range append(sources, "Makefile") {
		_, _ = os.Stat(path)
	}
}

func runMake(t *testing.T, args ...string) {
	t.Helper()
	if key := strings.Join(args, " "); !made[key] {
		args = append([]string{"-s", "BUILD=" + build, "CFLAGS=-O1"}, args...)
		if made["library"] {
			args = append(args, "--old-file="+filepath.Join(build, "libamgsrv.so"))
		}
		noteSources()
		if out, err := exec.Command(testenv.Program(t, "make"), args...).CombinedOutput(); err != nil {
			t.Fatalf("make %v: %v\n%s", args, err, out)
		}
		made[key], made["library"] = true, true
	}
}

func needPETSc(t *testing.T) {
	t.Helper()
	testenv.Program(t, "mpicc")
	if exec.Command(testenv.Program(t, "make"), "-s", "have-petsc").Run() != nil {
		testenv.Missing(t, "needs a PETSc that pkg-config finds")
	}
}

// program builds one of the Makefile's programs.
func program(t *testing.T, name string) string {
	t.Helper()
	switch name {
	case "plain":
		testenv.Program(t, "cc")
	case "plain_mpi", "check_api":
		testenv.Program(t, "mpicc")
	default:
		needPETSc(t)
	}
	path := filepath.Join(build, name)
	runMake(t, path)
	return path
}

// run runs a command that must succeed: under MPI, unless ranks is 0. It has no GPU unless env gives it some.
func run(t *testing.T, ranks int, env []string, args ...string) (stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := mpitest.Command(ctx, t, ranks, args...)
	var out, errs bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, env...), &out, &errs
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v on %d ranks: %v\n%s%s", args, ranks, err, &out, &errs)
	}
	return out.String(), errs.String()
}

func requireCount(t *testing.T, text, part string, want int) {
	t.Helper()
	if got := strings.Count(text, part); got != want {
		t.Errorf("%q appears %d times, want %d, in:\n%s", part, got, want, text)
	}
}
