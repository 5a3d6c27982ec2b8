package httpapi

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/amgsrv/amgsrv/internal/testenv"
)

// TestPythonClient installs the package with pip and runs python/tests against a server.
func TestPythonClient(t *testing.T) {
	var python string
	for _, candidate := range []string{os.Getenv("AMGSRV_TEST_PYTHON"), "/usr/bin/python3", "python3"} {
		if python == "" && exec.Command(candidate, "-c", "import setuptools, wheel, scipy, pip").Run() == nil {
			python = candidate
		}
	}
	if python == "" {
		testenv.Missing(t, "needs a python3 with SciPy, pip, setuptools and wheel")
	}
	s := start(t, Config{Tokens: []string{"secret"}, BodyBytes: 8 << 20})
	source, installed := t.TempDir(), t.TempDir() // building leaves files beside the source
	must(t, os.CopyFS(source, os.DirFS(filepath.Join(testenv.Root(), "python"))))
	for _, args := range [][]string{
		{"-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", installed, source},
		{"-W", "error::ResourceWarning", "-m", "unittest", "discover", "-s", filepath.Join(source, "tests")},
	} {
		cmd := exec.CommandContext(t.Context(), python, args...)
		cmd.Env = append(os.Environ(), "PYTHONPATH="+installed, "AMGSRV_TEST_URL="+s.http.URL, "AMGSRV_TOKEN=secret")
		out, err := cmd.CombinedOutput()
		if t.Logf("%s", out); err != nil {
			t.Fatal(err)
		}
	}
}
