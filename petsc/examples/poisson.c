/* A Poisson problem on a cube, solved by PETSc's CG with amgsrv as a PCSHELL.
 *
 *   mpirun -n 4 poisson -da_refine 2 -ksp_monitor -ksp_view */
#include <petscdmda.h>
#include <petscksp.h>

#include "amgsrv_petsc.h"

static PetscErrorCode assemble(DM grid, Mat A) {
  DMDALocalInfo g;
  PetscFunctionBeginUser;
  PetscCall(DMDAGetLocalInfo(grid, &g));
  for (PetscInt k = g.zs; k < g.zs + g.zm; k++) {
    for (PetscInt j = g.ys; j < g.ys + g.ym; j++) {
      for (PetscInt i = g.xs; i < g.xs + g.xm; i++) {
        /* PETSc drops the neighbours beyond the walls, where u = 0. */
        MatStencil row = {k, j, i, 0};
        MatStencil columns[] = {row, {k, j, i - 1, 0}, {k, j, i + 1, 0}, {k, j - 1, i, 0}, {k, j + 1, i, 0}, {k - 1, j, i, 0}, {k + 1, j, i, 0}};
        PetscScalar values[] = {6, -1, -1, -1, -1, -1, -1};
        PetscCall(MatSetValuesStencil(A, 1, &row, 7, columns, values, INSERT_VALUES));
      }
    }
  }
  PetscCall(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(0);
}

int main(int argc, char **argv) {
  const DMBoundaryType wall = DM_BOUNDARY_GHOSTED;
  DM grid;
  Mat A;
  Vec x, b, exact;
  KSP ksp;
  PC pc;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(DMDACreate3d(PETSC_COMM_WORLD, wall, wall, wall, DMDA_STENCIL_STAR, 24, 24, 24, PETSC_DECIDE, PETSC_DECIDE,
                         PETSC_DECIDE, 1, 1, NULL, NULL, NULL, &grid));
  PetscCall(DMSetFromOptions(grid));
  PetscCall(DMSetUp(grid));
  PetscCall(DMCreateMatrix(grid, &A));
  PetscCall(assemble(grid, A));
  PetscCall(MatCreateVecs(A, &x, &b));
  PetscCall(VecDuplicate(x, &exact));
  PetscCall(VecSetRandom(exact, NULL));
  PetscCall(MatMult(A, exact, b));

  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetType(ksp, KSPCG));
  PetscCall(KSPSetTolerances(ksp, 1e-9, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCShellSetAmgsrv(pc)); /* the one line */
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(KSPSolve(ksp, b, x));

  PetscInt iterations;
  PetscReal error;
  PetscCall(KSPGetIterationNumber(ksp, &iterations));
  PetscCall(VecAXPY(x, -1, exact));
  PetscCall(VecNorm(x, NORM_INFINITY, &error));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%" PetscInt_FMT " iterations, error %.1e\n", iterations, (double)error));

  PetscCall(KSPDestroy(&ksp));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(VecDestroy(&exact));
  PetscCall(MatDestroy(&A));
  PetscCall(DMDestroy(&grid));
  PetscCall(PetscFinalize());
  return !(error < 1e-6);
}
