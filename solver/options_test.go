package solver

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
)

func TestOptionsSchemaCoversEveryField(t *testing.T) {
	typ, keys := reflect.TypeFor[Options](), OptionKeys()
	if len(keys) != typ.NumField() {
		t.Fatalf("%d keys for %d fields", len(keys), typ.NumField())
	}
	for _, key := range keys {
		value := map[string]string{"number": "0.5", "integer": "3", "boolean": "false", "string": "cpu"}[key.Type]
		if key.Values != nil {
			value = key.Values[0]
		}
		var o, back Options
		if err := o.Set(key.Name, value); err != nil {
			t.Fatal(err)
		}
		if key.Type == "string" {
			value = `"` + value + `"`
		}
		data, _ := json.Marshal(o)
		if want := `{"` + key.Name + `":` + value + `}`; string(data) != want {
			t.Errorf("got %s, want %s", data, want)
		}
		if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(o, back) {
			t.Errorf("%s came back as %+v, %v", data, back, err)
		}
		if err := o.Set(key.Name, "auto"); err != nil || o != (Options{}) {
			t.Errorf("auto left %s set: %v", key.Name, err)
		}
	}
}

func TestOptionsRefuseWrongJSON(t *testing.T) {
	for in, want := range map[string]string{
		`{"rtoll": 1}`:              `did you mean "rtol"`,
		`{"maxiter": 1}`:            `did you mean "max_iterations"`,
		`{"threshold": 1}`:          `did you mean "strength_threshold"`,
		`{"krylov": "gmres"}`:       "nearest: fgmres",
		`{"atol": 1, "rtol": -1}`:   "rtol must be a finite number",
		`{"rtol": "NaN"}`:           "rtol must be a finite number",
		`{"rtol": [1]}`:             "rtol must be a finite number",
		`{"max_iterations": 0}`:     "whole number from 1",
		`{"pre_sweeps": 1.5}`:       "whole number from 0",
		`{"devices": "gpu0,,cpu"}`:  "list of devices",
		`{"fallback": "sometimes"}`: "true or false",
		`[]`:                        "JSON object",
	} {
		var o Options
		err := json.Unmarshal([]byte(in), &o)
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || o != (Options{}) {
			t.Errorf("%s: got %v and %+v, want an error with %q and no change", in, err, o, want)
		}
	}
}

func TestOptionsJSONOverlaysACopy(t *testing.T) {
	base := Options{Rtol: new(1e-6), Krylov: "cg", Cycle: "w"}
	o := base
	if err := json.Unmarshal([]byte(`{"rtol": 1e-10, "cycle": null, "max_iterations": 1e2, "replicate_rows": 0}`), &o); err != nil {
		t.Fatal(err)
	}
	want := Options{Rtol: new(1e-10), Krylov: "cg", MaxIterations: 100, ReplicateRows: 1}
	if !reflect.DeepEqual(o, want) || *base.Rtol != 1e-6 {
		t.Errorf("got %+v; the original's rtol is %g", o, *base.Rtol)
	}
}

func TestOptionsResolve(t *testing.T) {
	got, _, err := Options{Krylov: "auto", Devices: "GPU0, gpu1", Smoother: "Gauss_Seidel", Atol: new(0.0)}.resolved()
	if want := (Options{Devices: "gpu0,gpu1", Smoother: "gauss-seidel", Atol: new(0.0)}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, o := range []Options{
		{Rtol: new(math.Inf(1))}, {MaxIterations: -1}, {Cycle: "x"}, {StrengthThreshold: new(1.5)},
		{PreSweeps: new(0), PostSweeps: new(0)}, {Devices: "tpu"}, {AMGXConfig: "{"},
	} {
		if err := o.Validate(); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: got %v", o, err)
		}
	}
}

func TestOptionsOverrideAnAMGXConfiguration(t *testing.T) {
	var o Options
	err := json.Unmarshal([]byte(`{"rtol": 1e-10, "cycle": "v", "amgx_config": {"solver":
		{"solver": "AMG", "cycle": "W", "max_iters": 30, "tolerance": 0.1, "obtain_timings": 1}}}`), &o)
	if err != nil {
		t.Fatal(err)
	}
	got, notes, err := o.resolved()
	want := Options{Rtol: new(1e-10), Cycle: "v", MaxIterations: 30, Krylov: "none", Preconditioner: "multigrid", Coarsening: "classical"}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if all := strings.Join(notes, "\n"); !strings.Contains(all, "obtain_timings") || !strings.Contains(all, "cycle gave way") {
		t.Errorf("notes: %q", notes)
	}
	if err := (Options{AMGXConfig: "max_iters=many"}).Validate(); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "max_iters") {
		t.Errorf("a wrong value gave %v", err)
	}
}
