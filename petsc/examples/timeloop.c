/* Heat flow in an insulated plate whose conductivity changes with time, by implicit Euler steps.
 * Each step has new values on the same pattern, so amgsrv updates its setup instead of making a new one.
 *
 *   mpirun -n 4 timeloop -steps 20 -ksp_converged_reason */
#include <petscksp.h>

#include "amgsrv_petsc.h"

/* Sets A = I + dt K(t) on an n x n grid. */
static PetscErrorCode assemble(Mat A, PetscInt n, PetscReal t, PetscReal dt) {
  PetscInt first, end;
  PetscFunctionBeginUser;
  PetscCall(MatGetOwnershipRange(A, &first, &end));
  for (PetscInt row = first; row < end; row++) {
    const PetscInt neighbours[4][2] = {{-1, 0}, {1, 0}, {0, -1}, {0, 1}};
    PetscScalar diagonal = 1;
    for (int k = 0; k < 4; k++) {
      PetscInt i = row % n + neighbours[k][0], j = row / n + neighbours[k][1];
      if (i < 0 || i >= n || j < 0 || j >= n) continue;
      PetscReal x = (i + row % n) / (2.0 * n), y = (j + row / n) / (2.0 * n); /* of the face between them */
      PetscReal flow = dt * n * n * PetscExpReal(2 * PetscSinReal(6 * x + 40 * t) * PetscCosReal(4 * y));
      PetscCall(MatSetValue(A, row, j * n + i, -flow, INSERT_VALUES));
      diagonal += flow;
    }
    PetscCall(MatSetValue(A, row, row, diagonal, INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(0);
}

int main(int argc, char **argv) {
  const PetscReal dt = 0.01;
  PetscInt n = 100, steps = 10, iterations;
  PetscScalar heat_before, heat;
  Mat A;
  Vec u, previous;
  KSP ksp;
  PC pc;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(PCRegisterAmgsrv());
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-n", &n, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-steps", &steps, NULL));
  PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, n * n, n * n, 5, NULL, 4, NULL, &A));
  PetscCall(MatCreateVecs(A, &u, &previous));
  PetscCall(VecSetRandom(u, NULL));
  PetscCall(VecSum(u, &heat_before));

  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetType(ksp, KSPCG));
  PetscCall(KSPSetTolerances(ksp, 1e-9, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(KSPSetInitialGuessNonzero(ksp, PETSC_TRUE));
  PetscCall(KSPSetErrorIfNotConverged(ksp, PETSC_TRUE));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetType(pc, PCAMGSRV));
  PetscCall(KSPSetFromOptions(ksp));
  for (PetscInt step = 1; step <= steps; step++) {
    PetscCall(assemble(A, n, step * dt, dt));
    PetscCall(VecCopy(u, previous));
    PetscCall(KSPSolve(ksp, previous, u));
    PetscCall(KSPGetIterationNumber(ksp, &iterations));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "step %" PetscInt_FMT ": %" PetscInt_FMT " iterations\n", step, iterations));
  }
  PetscCall(VecSum(u, &heat));
  PetscReal lost = PetscAbsScalar(heat / heat_before - 1);
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "share of the heat lost: %.1e\n", (double)lost));

  PetscCall(KSPDestroy(&ksp));
  PetscCall(VecDestroy(&u));
  PetscCall(VecDestroy(&previous));
  PetscCall(MatDestroy(&A));
  PetscCall(PetscFinalize());
  return !(lost < 1e-6);
}
