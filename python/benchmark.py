"""Times amgsrv from Python, by the wall clock. The command amgsrv must be on the PATH.

cpu       setup and solve on one thread, against the better of PyAMG's classical and smoothed-aggregation solvers
gpu       setup and solve from CuPy's arrays, against `amgsrv bench`
overhead  what Python adds to the C call, for 1,000 rows on a kept solver

Each time is the best of its runs. Every x is checked here to a relative residual of 1e-8.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")  # before NumPy starts

import argparse
import json
import math
import statistics
import subprocess
import tempfile
import time
import timeit
import warnings

import numpy as np
import scipy.sparse

import amgsrv
from amgsrv._library import library

SUITES = {  # those of amgsrv bench
    "cpu": "poisson7:100 poisson27:80 aniso2d:999 jump3d:96 graph3d:96 convdiff3d:96 elasticity3d:48",
    "gpu": "poisson7:256 poisson27:160 aniso2d:1999 jump3d:192 graph3d:192 convdiff3d:192 elasticity3d:80 poisson7:64",
    "overhead": "poisson7:10",
}


def load(system):
    """Return a system of the gallery: A, b, and the nodes of an elastic body or None."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["amgsrv", "convert", "gallery:" + system, "A.npz", "--rhs-output", "b.npy"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        A, b = scipy.sparse.load_npz(folder + "/A.npz").tocsr(), np.load(folder + "/b.npy").ravel()
    name, width = system.split(":")
    nodes = np.indices(3 * [int(width)], float).reshape(3, -1)[::-1].T if name == "elasticity3d" else None
    return A, b, nodes


def solves(A, x, b):
    r = b - A @ x
    return float(r @ r) <= (1.0001e-8) ** 2 * float(b @ b)


def best(solve, A, b, runs, clock):
    """Return the least time, which is infinite if x is wrong."""
    times = []
    for _ in range(runs):
        start = clock()
        x = solve()
        times.append(clock() - start)
        if not solves(A, x, b):
            return math.inf
    return min(times)


def rigid_body_modes(nodes):
    turns = [np.cross(axis, nodes).ravel() for axis in np.eye(3)]
    return np.column_stack([np.tile(np.eye(3), (len(nodes), 1)), *turns])


def cpu(system, runs, clock):
    import pyamg

    A, b, nodes = load(system)
    symmetric = abs(A - A.T).max() <= 1e-12 * abs(A).max()
    blocks, modes = (A, None) if nodes is None else (A.tobsr((3, 3)), rigid_body_modes(nodes))
    symmetry = "symmetric" if symmetric else "nonsymmetric"
    setups = {"classical": lambda: pyamg.ruge_stuben_solver(A)} if nodes is None else {}  # it breaks down on elasticity
    setups["aggregation"] = lambda: pyamg.smoothed_aggregation_solver(blocks, modes, symmetry=symmetry)
    ours = best(lambda: amgsrv.solve(A, b, coordinates=nodes, devices="cpu", threads=1)[0], A, b, runs, clock)
    theirs = {}
    for name, setup in setups.items():

        def solve(setup=setup):
            limit = clock() + min(theirs.values(), default=math.inf)

            def stop_when_beaten(_):
                if clock() > limit:
                    raise TimeoutError

            try:  # both Krylov methods stop by the unpreconditioned residual
                accel = "cg" if symmetric else "bicgstab"
                return setup().solve(b, tol=1e-8, maxiter=1000, accel=accel, callback=stop_when_beaten)
            except TimeoutError:
                return 0 * b

        theirs[name] = best(solve, A, b, runs, clock)
    name = min(theirs, key=theirs.get)
    print(f"{system:18} amgsrv {ours:7.3f} s   PyAMG {theirs[name]:7.3f} s ({name})", end="")
    return theirs[name] / ours, "times as fast as PyAMG"


def gpu(system, runs, clock):
    import cupy
    import cupyx.scipy.sparse

    command = ["amgsrv", "bench", "--suite", "gpu", "--json", "gallery:" + system]
    (bench,) = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["results"]
    A, b, nodes = load(system)
    A, b, nodes = cupyx.scipy.sparse.csr_matrix(A), cupy.asarray(b), None if nodes is None else cupy.asarray(nodes)
    kept, freed = [], []
    for _ in range(runs + 1):  # the first loads the kernels
        cupy.cuda.Device().synchronize()
        start = clock()
        with amgsrv.Solver(A, coordinates=nodes) as solver:
            x, _ = solver.solve(b)
            kept.append(clock() - start)
        freed.append(clock() - start)
        assert solves(A, x, b)
    inner, caller = bench["setup_s"] + bench["solve_s"], bench["caller"]["total_s"]
    times = {"Python": min(kept), "with close": min(freed), "bench": inner, "its C caller": caller}
    print(f"{system:18}", *(f"{name} {1e3 * seconds:7.2f} ms  " for name, seconds in times.items()), end="")
    return min(kept) / inner, "times the time of bench"


def overhead(system, runs, clock):
    A, b, _ = load(system)
    x = np.empty_like(b)
    with amgsrv.Solver(A, devices="cpu", threads=1) as solver:
        arguments = solver._session.handle, 1, b.ctypes.data, x.ctypes.data, 0, 0, None, None, None
        calls = lambda: solver.solve(b), lambda: library().amgsrv_solve_many(*arguments)
        pairs = [[timeit.timeit(call, timer=clock, number=1) for call in calls] for _ in range(500 * runs)]
    assert solves(A, x, b)
    python, c = (1e6 * statistics.median(times) for times in zip(*pairs))
    print(f"{system:18} medians: Python {python:.0f} µs   C {c:.0f} µs", end="")
    return python - c, "µs more"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("systems", nargs="*", metavar="NAME:N", help="systems of the gallery, in place of the suite's")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="count the process's CPU time, on a busy machine")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    measure = {"cpu": cpu, "gpu": gpu, "overhead": overhead}[args.suite]
    figures = []
    for system in args.systems or SUITES[args.suite].split():
        figure, unit = measure(system, args.runs, time.process_time if args.cpu_time else time.perf_counter)
        print(f"   {figure:.2f} {unit}", flush=True)
        figures.append(figure)
    if len(figures) > 1:
        print(f"geometric mean: {statistics.geometric_mean(figures):.2f} {unit}")


if __name__ == "__main__":
    main()
