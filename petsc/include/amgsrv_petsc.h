/* amgsrv as a PETSc preconditioner. Link with -lamgsrv_petsc only: it loads libamgsrv.so, from its
 * own directory, on first use. */
#ifndef AMGSRV_PETSC_H
#define AMGSRV_PETSC_H

#include <petscpc.h>

#define PCAMGSRV "amgsrv"

/* Makes pc a PCSHELL that applies one multigrid cycle. Its options are -pc_amgsrv_*, under pc's prefix. */
PETSC_EXTERN PetscErrorCode PCShellSetAmgsrv(PC pc);

/* Registers the type PCAMGSRV, as -dll_append does. Call it after PetscInitialize. */
PETSC_EXTERN PetscErrorCode PCRegisterAmgsrv(void);

#endif
