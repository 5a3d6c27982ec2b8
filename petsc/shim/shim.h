/* What the files of the PETSc shim share. */
#include <petsc/private/pcimpl.h>

#include "amgsrv.h"
#include "amgsrv_petsc.h"

#if PETSC_VERSION_LT(3, 18, 0) || defined(PETSC_USE_COMPLEX) || !defined(PETSC_USE_REAL_DOUBLE)
#error "amgsrv needs PETSc 3.18 or newer, with real double scalars"
#endif
#if PETSC_VERSION_LT(3, 19, 0)
#define PETSC_SUCCESS 0
#endif
#if defined(PETSC_USE_64BIT_INDICES)
#define amgsrv_create_petsc amgsrv_create64
#else
#define amgsrv_create_petsc amgsrv_create32
#endif

#define MESSAGE_SIZE 2048

/* The functions of libamgsrv.so. */
extern struct Library {
  __typeof__(amgsrv_create_petsc) *create;
  __typeof__(amgsrv_set_option) *set_option;
  __typeof__(amgsrv_describe_option) *describe_option;
  __typeof__(amgsrv_set_vectors) *set_vectors;
  __typeof__(amgsrv_setup) *setup;
  __typeof__(amgsrv_update_values) *update_values;
  __typeof__(amgsrv_apply) *apply, *apply_transpose;
  __typeof__(amgsrv_report) *report;
  __typeof__(amgsrv_last_error) *last_error;
  __typeof__(amgsrv_destroy) *destroy;
} lib;

typedef struct Setting {
  char *key, *value;
  struct Setting *next;
} Setting;

/* One preconditioner. All but the coordinates is the same on every rank. */
typedef struct {
  amgsrv_solver solver; /* 0 before setup, and after a failure */
  uint64_t pattern;     /* a hash of this rank's rows and columns */
  PetscObjectId near_nullspace, nullspace;
  PetscBool stale; /* the options or the coordinates have changed since the setup */

  Setting *settings; /* the later of two with one key holds */
  PetscBool options_read, print_levels;
  PetscBool flexible, flexible_asked; /* the cycle may vary; the user, not a guess, said whether */

  double *coordinates; /* node after node */
  PetscInt dimension, nodes;
} Amgsrv;

/* A rank's rows of a matrix. */
typedef struct {
  PetscInt count, *start, *columns;
  PetscScalar *values;
  uint64_t pattern;
} Rows;

/* library.c */
PetscErrorCode load_library(PC pc);
PetscErrorCode agree(PC pc, PetscErrorCode code, const char *message);
PetscErrorCode agree_on_petsc(PC pc, PetscErrorCode code);
PetscErrorCode warn_once(PC pc, const char *lines);

/* options.c */
PetscErrorCode read_options(PC pc, Amgsrv *amg);
PetscErrorCode free_options(Amgsrv *amg);
const char *option_value(const Amgsrv *amg, const char *key);
PetscBool is_flexible(const char *ksp_type);

/* matrix.c */
PetscErrorCode get_rows(Mat A, Rows *rows);
PetscErrorCode free_rows(Rows *rows);
PetscErrorCode get_null_spaces(PC pc, MatNullSpace *near, MatNullSpace *null);
PetscErrorCode describe_matrix(PC pc, Amgsrv *amg);

/* vector.c */
PetscErrorCode apply_cycle(amgsrv_solver solver, PetscBool transpose, Vec x, Vec y, int *code);
PetscErrorCode vector_gpu(Mat A, PetscInt *gpu);
