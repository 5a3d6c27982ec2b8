/* Has hypre write a 1D Laplacian as A.00000, and a right-hand side as b.00000. */
#include <HYPRE.h>
#include <HYPRE_IJ_mv.h>

int main(int argc, char **argv) {
  enum { N = 1000 };
  HYPRE_IJMatrix A;
  HYPRE_IJVector b;
  MPI_Init(&argc, &argv);
  HYPRE_Init();
  HYPRE_IJMatrixCreate(MPI_COMM_WORLD, 0, N - 1, 0, N - 1, &A);
  HYPRE_IJVectorCreate(MPI_COMM_WORLD, 0, N - 1, &b);
  HYPRE_IJMatrixSetObjectType(A, HYPRE_PARCSR);
  HYPRE_IJVectorSetObjectType(b, HYPRE_PARCSR);
  HYPRE_IJMatrixInitialize(A);
  HYPRE_IJVectorInitialize(b);
  for (HYPRE_BigInt i = 0; i < N; i++) {
    HYPRE_BigInt columns[] = {i - 1, i, i + 1};
    HYPRE_Int first = i == 0, count = 3 - first - (i == N - 1);
    double values[] = {-1, 2, -1}, one = 1;
    HYPRE_IJMatrixSetValues(A, 1, &count, &i, columns + first, values + first);
    HYPRE_IJVectorSetValues(b, 1, &i, &one);
  }
  HYPRE_IJMatrixAssemble(A);
  HYPRE_IJVectorAssemble(b);
  int failed = HYPRE_IJMatrixPrint(A, "A") || HYPRE_IJVectorPrint(b, "b");
  HYPRE_Finalize();
  MPI_Finalize();
  return failed;
}
