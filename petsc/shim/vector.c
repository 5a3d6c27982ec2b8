/* Handing Vecs to the library, on the GPU where PETSc keeps them there. */
#include "shim.h"

#if defined(PETSC_HAVE_CUDA) && !defined(AMGSRV_CUDA_VECTORS)
#define AMGSRV_CUDA_VECTORS
#endif

#ifdef AMGSRV_CUDA_VECTORS
#include <petscdevice.h>

/* Sets *gpu to the one that holds the matrix's vectors, or to -1. */
PetscErrorCode vector_gpu(Mat A, PetscInt *gpu) {
  VecType type;
  PetscDeviceContext context;
  PetscDevice device;
  PetscFunctionBegin;
  *gpu = -1;
  PetscCall(MatGetVecType(A, &type));
  if (!type || (!strstr(type, "cuda") && !strstr(type, "kokkos"))) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscDeviceContextGetCurrentContext(&context));
  PetscCall(PetscDeviceContextGetDevice(context, &device));
  PetscCall(PetscDeviceGetDeviceId(device, gpu));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode current_stream(void **stream) {
  PetscDeviceContext context;
  PetscFunctionBegin;
  PetscCall(PetscDeviceContextGetCurrentContext(&context));
#if PETSC_VERSION_GE(3, 20, 0)
  void *handle = NULL; /* points to the cudaStream_t */
  PetscCall(PetscDeviceContextGetStreamHandle(context, &handle));
  *stream = handle ? *(void **)handle : NULL;
#else
  PetscCall(PetscDeviceContextSynchronize(context));
  *stream = NULL;
#endif
  PetscFunctionReturn(PETSC_SUCCESS);
}
#else
PetscErrorCode vector_gpu(Mat A, PetscInt *gpu) {
  (void)A;
  *gpu = -1;
  return PETSC_SUCCESS;
}

static PetscErrorCode current_stream(void **stream) {
  *stream = NULL;
  return PETSC_SUCCESS;
}
#endif

/* Sets y to the cycle on x, and *code to the library's answer. Collective. */
PetscErrorCode apply_cycle(amgsrv_solver solver, PetscBool transpose, Vec x, Vec y, int *code) {
  __typeof__(amgsrv_apply) *apply = transpose ? lib.apply_transpose : lib.apply;
  const PetscScalar *in;
  PetscScalar *out;
  PetscMemType in_memory, out_memory;
  PetscBool done = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(VecGetArrayReadAndMemType(x, &in, &in_memory));
  if (in_memory == PETSC_MEMTYPE_CUDA) {
    void *stream;
    PetscCall(VecGetArrayWriteAndMemType(y, &out, &out_memory));
    PetscCall(current_stream(&stream));
    if ((done = (PetscBool)(out_memory == PETSC_MEMTYPE_CUDA))) *code = apply(solver, in, out, AMGSRV_DEVICE, stream);
    PetscCall(VecRestoreArrayWriteAndMemType(y, &out));
  }
  PetscCall(VecRestoreArrayReadAndMemType(x, &in));
  if (done) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecGetArrayRead(x, &in));
  PetscCall(VecGetArrayWrite(y, &out));
  *code = apply(solver, in, out, AMGSRV_HOST, NULL);
  PetscCall(VecRestoreArrayWrite(y, &out));
  PetscCall(VecRestoreArrayRead(x, &in));
  PetscFunctionReturn(PETSC_SUCCESS);
}
