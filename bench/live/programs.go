package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/amgsrv/amgsrv/bench"
)

const tolerance = 1e-8

// programs builds the solvers in a directory, and runs them.
type programs struct {
	settings
	dir, version string
	env          []string
}

func newPrograms(s settings, dir string) *programs {
	p := &programs{settings: s, dir: dir, env: []string{"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "UCX_TLS=self,sm"}}
	if s.prefix != "" {
		p.env = append(p.env, "MPICH_CC=gcc", "PKG_CONFIG_PATH="+filepath.Join(s.prefix, "lib", "pkgconfig"))
	}
	return p
}

// tool returns the prefix's program of a name, if there is one.
func (p *programs) tool(name string) string {
	if path, err := exec.LookPath(filepath.Join(p.prefix, "bin", name)); p.prefix != "" && err == nil {
		return path
	}
	return name
}

func (p *programs) output(name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), p.env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func (p *programs) build() error {
	var err error
	step := func(name string, args ...string) (out string) {
		if err == nil {
			out, err = p.output(name, args...)
		}
		return out
	}
	petsc := func(args ...string) string { return step(p.tool("pkg-config"), append(args, "PETSc")...) }
	p.version = petsc("--modversion")
	compile := []string{"-O2", filepath.Join(p.yardstick, "petsc_peer.c"), "-o", filepath.Join(p.dir, "petsc_peer"), "-Wl,-rpath," + petsc("--variable=libdir")}
	compile = append(compile, strings.Fields(petsc("--cflags", "--libs"))...)
	step(p.tool("mpicc"), append(compile, "-lm")...)
	step("go", "build", "-o", filepath.Join(p.dir, "amgsrv"), "./cmd/amgsrv")
	if p.plugin {
		step("make", "-C", "petsc", "BUILD="+p.dir, "MPICC="+p.tool("mpicc"), "PKG_CONFIG="+p.tool("pkg-config"))
	}
	return err
}

func (p *programs) run(s *system, solver string) (timing, error) {
	cores, options := strconv.Itoa(p.cores), s.options[solver]
	switch solver {
	case own:
		out, err := p.output(filepath.Join(p.dir, "amgsrv"), "bench", "--json", "--runs", "1", "--devices", "cpu", "--threads", cores, "gallery:"+s.name+":"+s.n)
		if err != nil {
			return timing{}, err
		}
		return parseOwn(out)
	case plugin:
		options = []string{"-dll_append", filepath.Join(p.dir, "libamgsrv_petsc.so"), "-pc_type", "amgsrv", "-pc_amgsrv_devices", "cpu"}
	}
	out, err := p.output(p.tool("mpiexec"), append([]string{"-n", cores, filepath.Join(p.dir, "petsc_peer"), s.name, s.n}, options...)...)
	if err != nil {
		return timing{}, err
	}
	return parsePeer(out)
}

func parseOwn(out string) (timing, error) {
	var report bench.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil || len(report.Results) != 1 {
		return timing{}, fmt.Errorf("no result in %q", out)
	}
	r := report.Results[0]
	return timing{r.Upload, r.Setup, r.Solve, r.Iterations}, checkResidual(r.RelativeResidual)
}

// parsePeer finds the line of petsc_peer: name, n, ranks, setup, solve, iterations and residual.
func parsePeer(out string) (t timing, err error) {
	for line := range strings.Lines(out) {
		var name string
		var n, ranks int
		var residual float64
		if _, err := fmt.Sscan(line, &name, &n, &ranks, &t.setup, &t.solve, &t.iterations, &residual); err == nil {
			return t, checkResidual(residual)
		}
	}
	return t, fmt.Errorf("no result in %q", out)
}

func checkResidual(residual float64) error {
	if !(residual <= tolerance) {
		return fmt.Errorf("the true residual is %.2e", residual)
	}
	return nil
}
