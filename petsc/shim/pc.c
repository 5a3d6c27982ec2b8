/* The preconditioner's operations, for a PCSHELL and for the type "amgsrv". */
#include <math.h>
#include <petscksp.h>

#include "shim.h"
#ifndef PETSC_HAVE_MPIUNI
#include "amgsrv_mpi.h"
#endif

#if PETSC_VERSION_LT(3, 23, 0)
typedef PetscOptionItems *OptionItems;
#else
typedef PetscOptionItems OptionItems;
#endif

static PetscBool is_shell(PC pc) {
  const char *type = ((PetscObject)pc)->type_name;
  return (PetscBool)(type && !strcmp(type, PCSHELL));
}

static Amgsrv *state(PC pc) {
  void *amg = pc->data;
  if (is_shell(pc)) (void)PCShellGetContext(pc, &amg);
  return (Amgsrv *)amg;
}

static void drop_solver(Amgsrv *amg) {
  if (amg->solver) lib.destroy(amg->solver); /* it fails only on a device whose loss has been reported */
  amg->solver = 0;
}

/* Turns a collective call's failure into the PC's, or into an error if the user asked for that. */
static PetscErrorCode fail(PC pc, Amgsrv *amg, int code, PCFailedReason reason) {
  MPI_Comm comm = PetscObjectComm((PetscObject)pc);
  char message[MESSAGE_SIZE];
  PetscFunctionBegin;
  snprintf(message, sizeof message, "%s", lib.last_error());
  PetscCheck(code != AMGSRV_COMM_FAILED, PETSC_COMM_SELF, PETSC_ERR_MPI, "amgsrv: %s", message);
  drop_solver(amg);
  pc->failedreason = code == AMGSRV_NO_RESOURCES ? PC_FACTOR_OUTMEMORY : reason;
  PetscCheck(!pc->erroriffailure, comm, PETSC_ERR_LIB, "amgsrv: %s", message);
  PetscCall(PetscFPrintf(comm, PETSC_STDERR, "amgsrv: error: %s\n", message));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode print_warnings(PC pc, Amgsrv *amg) {
  const char *lines;
  return lib.report(amg->solver, AMGSRV_WARNINGS, &lines) == AMGSRV_OK ? warn_once(pc, lines) : PETSC_SUCCESS;
}

static PetscErrorCode view(PC pc, PetscViewer viewer) {
  Amgsrv *amg = state(pc);
  PetscBool ascii;
  const char *text = "not set up\n";
  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)viewer, PETSCVIEWERASCII, &ascii));
  if (!ascii) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscViewerASCIIPrintf(viewer, "  amgsrv multigrid, %s\n", amg->flexible ? "for a flexible KSP" : "as a fixed linear operator"));
  if (amg->solver) lib.report(amg->solver, AMGSRV_SUMMARY, &text);
  for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
    PetscCall(PetscViewerASCIIPrintf(viewer, "  %.*s\n", (int)(end - text), text));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Copies the rows of the preconditioning matrix, whole also where only a triangle is stored. */
static PetscErrorCode read_matrix(PC pc, Rows *rows) {
  Mat A = pc->pmat, converted = NULL;
  PetscBool convert, readable;
  PetscInt m, n;
  MatType type;
  char message[MESSAGE_SIZE];
  PetscFunctionBegin;
  PetscCall(MatGetType(A, &type));
  PetscCall(MatGetLocalSize(A, &m, &n));
  PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)A, &convert, MATSEQSBAIJ, MATMPISBAIJ, MATNEST, MATIS, ""));
  PetscCall(MatHasOperation(A, MATOP_GET_ROW, &readable));
  if (m != n) snprintf(message, sizeof message, "the matrix must be square on each rank, not %" PetscInt_FMT " x %" PetscInt_FMT, m, n);
  else snprintf(message, sizeof message, "a matrix of type %s has no entries to read; give an assembled one as the last argument of KSPSetOperators", type);
  PetscCall(agree(pc, m == n && (convert || readable) ? PETSC_SUCCESS : PETSC_ERR_ARG_WRONG, message));
  if (convert) PetscCall(MatConvert(A, MATAIJ, MAT_INITIAL_MATRIX, &converted));
  PetscErrorCode code = get_rows(convert ? converted : A, rows);
  PetscCall(MatDestroy(&converted));
  PetscCall(agree_on_petsc(pc, code));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode configure(PC pc, Amgsrv *amg) {
  int code = lib.set_option(amg->solver, "krylov", "none"); /* the KSP iterates, so keep no vectors for that */
  PetscFunctionBegin;
  PetscCall(describe_matrix(pc, amg));
  for (Setting *s = amg->settings; s && !code; s = s->next) code = lib.set_option(amg->solver, s->key, s->value);
  PetscCall(agree(pc, code ? PETSC_ERR_ARG_WRONG : PETSC_SUCCESS, lib.last_error()));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Makes a new solver, and frees the rows. */
static PetscErrorCode build(PC pc, Amgsrv *amg, Rows *rows, int *code) {
  amgsrv_comm comm = {.size = 1};
  PetscFunctionBegin;
  drop_solver(amg);
#ifndef PETSC_HAVE_MPIUNI
  PetscCallMPI(amgsrv_comm_from_mpi(PetscObjectComm((PetscObject)pc), &comm));
#endif
  *code = lib.create(&amg->solver, &comm, rows->count, rows->start, rows->columns, rows->values, AMGSRV_HOST, NULL);
  PetscCall(free_rows(rows));
  if (*code) PetscFunctionReturn(PETSC_SUCCESS);
  PetscErrorCode error = configure(pc, amg);
  if (error) drop_solver(amg);
  PetscCall(error);
  *code = lib.setup(amg->solver, amg->flexible ? AMGSRV_FOR_FLEXIBLE : AMGSRV_FOR_LINEAR);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscObjectId identity(MatNullSpace space) { return space ? ((PetscObject)space)->id : -1; }

static PetscErrorCode setup_from(PC pc, Amgsrv *amg, Rows *rows) {
  MatNullSpace near, null;
  int code = AMGSRV_OK, rebuild;
  PetscFunctionBegin;
  PetscCall(read_matrix(pc, rows));
  PetscCall(get_null_spaces(pc, &near, &null));
  int changed = !amg->solver || amg->stale || rows->pattern != amg->pattern || identity(near) != amg->near_nullspace ||
                identity(null) != amg->nullspace;
  PetscCallMPI(MPI_Allreduce(&changed, &rebuild, 1, MPI_INT, MPI_MAX, PetscObjectComm((PetscObject)pc)));
  amg->pattern = rows->pattern;
  amg->near_nullspace = identity(near);
  amg->nullspace = identity(null);
  amg->stale = PETSC_FALSE;
  PetscCall(PetscInfo(pc, "amgsrv: %s\n", rebuild ? "new hierarchy" : "new values on the same pattern"));
  if (rebuild) PetscCall(build(pc, amg, rows, &code));
  else code = lib.update_values(amg->solver, rows->values, AMGSRV_HOST, NULL);
  if (code) PetscCall(fail(pc, amg, code, PC_SETUP_ERROR));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode setup(PC pc) {
  Amgsrv *amg = state(pc);
  Rows rows = {0};
  PetscFunctionBegin;
  if (!amg->options_read) PetscCall(read_options(pc, amg));
  pc->failedreason = PC_NOERROR;
  PetscErrorCode error = setup_from(pc, amg, &rows);
  PetscCall(free_rows(&rows));
  PetscCall(error);
  if (amg->solver) PetscCall(print_warnings(pc, amg));
  if (amg->print_levels) PetscCall(view(pc, PETSC_VIEWER_STDOUT_(PetscObjectComm((PetscObject)pc))));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Checks the guess that the KSP is flexible, now that it can be seen. */
static PetscErrorCode presolve(PC pc, KSP ksp, Vec b, Vec x) {
  Amgsrv *amg = state(pc);
  KSPType type;
  PetscFunctionBegin;
  (void)b, (void)x;
  PetscCall(KSPGetType(ksp, &type));
  if (!amg->flexible || amg->flexible_asked || is_flexible(type)) PetscFunctionReturn(PETSC_SUCCESS);
  amg->flexible = PETSC_FALSE;
  amg->stale = PETSC_TRUE;
  PetscCall(setup(pc));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode apply_either(PC pc, PetscBool transpose, Vec x, Vec y) {
  Amgsrv *amg = state(pc);
  PetscScalar *values;
  PetscInt n;
  int code = AMGSRV_OK;
  PetscFunctionBegin;
  if (amg->solver) PetscCall(apply_cycle(amg->solver, transpose, x, y, &code));
  if (code) PetscCall(fail(pc, amg, code, PC_FACTOR_OTHER));
  if (amg->solver) {
    PetscCall(print_warnings(pc, amg));
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  /* Infinities are how a KSP learns that its PC has failed. */
  if (!pc->failedreason) pc->failedreason = PC_SETUP_ERROR;
  PetscCall(VecGetLocalSize(y, &n));
  PetscCall(VecGetArrayWrite(y, &values));
  for (PetscInt i = 0; i < n; i++) values[i] = INFINITY;
  PetscCall(VecRestoreArrayWrite(y, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode apply(PC pc, Vec x, Vec y) { return apply_either(pc, PETSC_FALSE, x, y); }

static PetscErrorCode apply_transpose(PC pc, Vec x, Vec y) { return apply_either(pc, PETSC_TRUE, x, y); }

static PetscErrorCode apply_block(PC pc, Mat X, Mat Y) {
  PetscInt columns;
  Vec x, y;
  PetscFunctionBegin;
  PetscCall(MatGetSize(X, NULL, &columns));
  for (PetscInt j = 0; j < columns; j++) {
    PetscCall(MatDenseGetColumnVecRead(X, j, &x));
    PetscCall(MatDenseGetColumnVecWrite(Y, j, &y));
    PetscCall(apply(pc, x, y));
    PetscCall(MatDenseRestoreColumnVecWrite(Y, j, &y));
    PetscCall(MatDenseRestoreColumnVecRead(X, j, &x));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode set_from_options(PC pc, OptionItems items) {
  (void)items;
  return read_options(pc, state(pc));
}

static PetscErrorCode set_coordinates(PC pc, PetscInt dimension, PetscInt nodes, PetscReal *coordinates) {
  Amgsrv *amg = state(pc);
  PetscFunctionBegin;
  PetscCall(PetscFree(amg->coordinates));
  PetscCall(PetscMalloc1((size_t)dimension * nodes, &amg->coordinates));
  PetscCall(PetscArraycpy(amg->coordinates, coordinates, (size_t)dimension * nodes));
  amg->dimension = dimension;
  amg->nodes = nodes;
  amg->stale = PETSC_TRUE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode reset(PC pc) {
  Amgsrv *amg = state(pc);
  PetscFunctionBegin;
  drop_solver(amg);
  PetscCall(PetscFree(amg->coordinates));
  amg->dimension = amg->nodes = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode destroy(PC pc) {
  Amgsrv *amg = state(pc);
  PetscFunctionBegin;
  PetscCall(reset(pc));
  PetscCall(free_options(amg));
  PetscCall(PetscFree(amg));
  PetscCall(PetscObjectComposeFunction((PetscObject)pc, "PCSetCoordinates_C", NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Installs the operations for which a PCSHELL has no setter. */
static PetscErrorCode install(PC pc) {
  pc->ops->setfromoptions = set_from_options;
  pc->ops->presolve = presolve;
  pc->ops->reset = reset;
  return PetscObjectComposeFunction((PetscObject)pc, "PCSetCoordinates_C", set_coordinates);
}

PetscErrorCode PCShellSetAmgsrv(PC pc) {
  Amgsrv *amg;
  PetscFunctionBegin;
  PetscValidHeaderSpecific(pc, PC_CLASSID, 1);
  PetscCall(PCRegisterAmgsrv());
  PetscCall(PCSetType(pc, PCNONE)); /* ends whatever shell it was */
  PetscCall(PCSetType(pc, PCSHELL));
  PetscCall(PetscNew(&amg));
  PetscCall(PCShellSetContext(pc, amg));
  PetscCall(PCShellSetName(pc, PCAMGSRV));
  PetscCall(PCShellSetSetUp(pc, setup));
  PetscCall(PCShellSetApply(pc, apply));
  PetscCall(PCShellSetApplyTranspose(pc, apply_transpose));
  PetscCall(PCShellSetMatApply(pc, apply_block));
  PetscCall(PCShellSetView(pc, view));
  PetscCall(PCShellSetDestroy(pc, destroy));
  PetscCall(install(pc));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create(PC pc) {
  Amgsrv *amg;
  PetscFunctionBegin;
  PetscCall(PetscNew(&amg));
  pc->data = amg;
  pc->ops->setup = setup;
  pc->ops->apply = apply;
  pc->ops->applytranspose = apply_transpose;
  pc->ops->matapply = apply_block;
  pc->ops->view = view;
  pc->ops->destroy = destroy;
  PetscCall(install(pc));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode PCRegisterAmgsrv(void) { return PCRegister(PCAMGSRV, create); }

/* -dll_append calls this. */
PETSC_EXTERN PetscErrorCode PetscDLLibraryRegister_amgsrv_petsc(void);
PetscErrorCode PetscDLLibraryRegister_amgsrv_petsc(void) { return PCRegisterAmgsrv(); }
