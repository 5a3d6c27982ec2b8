/* Reading a Mat, and what is attached to it. */
#include "shim.h"

static uint64_t mix(uint64_t hash, PetscInt value) {
  hash = (hash ^ (uint64_t)value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

/* Copies this rank's rows of a matrix that has MatGetRow. It does not communicate. */
PetscErrorCode get_rows(Mat A, Rows *rows) {
  PetscInt first, end, length;
  const PetscInt *columns;
  const PetscScalar *values;
  PetscFunctionBegin;
  PetscCall(MatGetOwnershipRange(A, &first, &end));
  rows->count = end - first;
  PetscCall(PetscCalloc1(rows->count + 1, &rows->start));
  for (PetscInt i = 0; i < rows->count; i++) {
    PetscCall(MatGetRow(A, first + i, &length, NULL, NULL));
    PetscCheck(length <= PETSC_MAX_INT - rows->start[i], PETSC_COMM_SELF, PETSC_ERR_SUP, "amgsrv: one rank's entries overflow PetscInt; use more ranks");
    rows->start[i + 1] = rows->start[i] + length;
    PetscCall(MatRestoreRow(A, first + i, &length, NULL, NULL));
  }
  PetscCall(PetscMalloc1(rows->start[rows->count], &rows->columns));
  PetscCall(PetscMalloc1(rows->start[rows->count], &rows->values));
  rows->pattern = mix(1, rows->count);
  for (PetscInt i = 0; i < rows->count; i++) {
    PetscCall(MatGetRow(A, first + i, &length, &columns, &values));
    PetscCall(PetscArraycpy(rows->columns + rows->start[i], columns, length));
    PetscCall(PetscArraycpy(rows->values + rows->start[i], values, length));
    rows->pattern = mix(rows->pattern, ~length);
    for (PetscInt k = 0; k < length; k++) rows->pattern = mix(rows->pattern, columns[k]);
    PetscCall(MatRestoreRow(A, first + i, &length, &columns, &values));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode free_rows(Rows *rows) {
  PetscFunctionBegin;
  PetscCall(PetscFree(rows->start));
  PetscCall(PetscFree(rows->columns));
  PetscCall(PetscFree(rows->values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Finds the null spaces of the preconditioning matrix, or else of the operator. */
PetscErrorCode get_null_spaces(PC pc, MatNullSpace *near, MatNullSpace *null) {
  PetscFunctionBegin;
  PetscCall(MatGetNearNullSpace(pc->pmat, near));
  if (!*near) PetscCall(MatGetNearNullSpace(pc->mat, near));
  PetscCall(MatGetNullSpace(pc->pmat, null));
  if (!*null) PetscCall(MatGetNullSpace(pc->mat, null));
  PetscFunctionReturn(PETSC_SUCCESS);
}

#define LibraryCall(call) \
  PetscCheck((call) == AMGSRV_OK, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONG, "amgsrv: %s", lib.last_error())

static PetscErrorCode set_null_space(amgsrv_solver solver, int which, MatNullSpace space, PetscInt rows) {
  PetscBool constant;
  PetscInt count;
  const Vec *vectors;
  PetscScalar *all;
  PetscFunctionBegin;
  if (!space) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatNullSpaceGetVecs(space, &constant, &count, &vectors));
  if (which == AMGSRV_NEAR_NULLSPACE && count == 0) PetscFunctionReturn(PETSC_SUCCESS); /* every coarsening keeps the constant */
  size_t columns = (size_t)count + (constant ? 1 : 0);
  PetscCall(PetscMalloc1(columns * rows, &all));
  for (PetscInt j = 0; j < count; j++) {
    const PetscScalar *values;
    PetscCall(VecGetArrayRead(vectors[j], &values));
    PetscCall(PetscArraycpy(all + (size_t)j * rows, values, rows));
    PetscCall(VecRestoreArrayRead(vectors[j], &values));
  }
  for (size_t k = (size_t)count * rows; k < columns * rows; k++) all[k] = 1;
  int code = lib.set_vectors(solver, which, rows, (int)columns, all, AMGSRV_HOST, NULL);
  PetscCall(PetscFree(all));
  LibraryCall(code);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PCSetCoordinates may have been given a point for each node, or for each row. */
static PetscErrorCode set_coordinates(const Amgsrv *amg, PetscInt rows) {
  PetscInt nodes = rows / amg->dimension, stride = amg->nodes == rows ? amg->dimension : 1;
  double *by_axis;
  PetscFunctionBegin;
  PetscCall(PetscMalloc1(rows, &by_axis));
  for (PetscInt k = 0; k < rows; k++) by_axis[k] = amg->coordinates[(size_t)(k % nodes) * stride * amg->dimension + k / nodes];
  int code = lib.set_vectors(amg->solver, AMGSRV_COORDINATES, nodes, (int)amg->dimension, by_axis, AMGSRV_HOST, NULL);
  PetscCall(PetscFree(by_axis));
  LibraryCall(code);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode describe_rows(PC pc, Amgsrv *amg, PetscInt rows, PetscInt block, PetscBool elastic) {
  MatNullSpace near, null;
  PetscInt gpu;
  char text[32];
  PetscFunctionBegin;
  PetscCall(get_null_spaces(pc, &near, &null));
  PetscCall(set_null_space(amg->solver, AMGSRV_NEAR_NULLSPACE, near, rows));
  PetscCall(set_null_space(amg->solver, AMGSRV_NULLSPACE, null, rows));
  if (elastic && !near) PetscCall(set_coordinates(amg, rows));
  if (elastic) block = amg->dimension;
  PetscCall(PetscSNPrintf(text, sizeof text, "%" PetscInt_FMT, block));
  if (block > 1) LibraryCall(lib.set_option(amg->solver, "block_size", text));
  PetscCall(vector_gpu(pc->pmat, &gpu));
  PetscCall(PetscSNPrintf(text, sizeof text, "gpu%" PetscInt_FMT, gpu));
  if (gpu >= 0) LibraryCall(lib.set_option(amg->solver, "devices", text));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Gives a new solver the matrix's block size, null spaces, coordinates and GPU. Collective. */
PetscErrorCode describe_matrix(PC pc, Amgsrv *amg) {
  PetscInt rows, block, axes = amg->dimension;
  PetscFunctionBegin;
  PetscCall(MatGetLocalSize(pc->pmat, &rows, NULL));
  PetscCall(MatGetBlockSize(pc->pmat, &block));
  /* Coordinates serve only where a node has one unknown for each axis. */
  int fits = axes > 1 && (block == 1 || block == axes) && (amg->nodes * axes == rows || (block == axes && amg->nodes == rows)), elastic;
  PetscCallMPI(MPI_Allreduce(&fits, &elastic, 1, MPI_INT, MPI_MIN, PetscObjectComm((PetscObject)pc)));
  PetscCall(agree_on_petsc(pc, describe_rows(pc, amg, rows, block, (PetscBool)elastic)));
  PetscFunctionReturn(PETSC_SUCCESS);
}
