/* Loads a matrix and a vector from the file "in", and writes them to "out" with their product. */
#include <petscmat.h>

int main(int argc, char **argv) {
  PetscViewer in, out;
  Mat a;
  Vec x, y;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(PetscViewerBinaryOpen(PETSC_COMM_WORLD, "in", FILE_MODE_READ, &in));
  PetscCall(PetscViewerBinaryOpen(PETSC_COMM_WORLD, "out", FILE_MODE_WRITE, &out));
  PetscCall(MatCreate(PETSC_COMM_WORLD, &a));
  PetscCall(MatLoad(a, in));
  PetscCall(MatCreateVecs(a, &x, &y));
  PetscCall(VecLoad(x, in));
  PetscCall(MatMult(a, x, y));
  PetscCall(MatView(a, out));
  PetscCall(VecView(y, out));
  PetscCall(VecView(x, out));
  PetscCall(PetscViewerDestroy(&out));
  return PetscFinalize();
}
