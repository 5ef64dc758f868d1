// Solves on the Laplacian of a 100×100 grid with the options given, and prints PETSc's own count
// for each rank. It declares what it needs, so that it builds against any PETSc with 32-bit
// integers.
#include <stdio.h>

#define WIDTH 100
#define DECIDE (-1)
#define INSERT 1

// A communicator is an int in MPICH and a pointer in Open MPI. Either is passed like this.
extern void *PETSC_COMM_WORLD;
int PetscInitialize(int *, char ***, const char *, const char *), PetscFinalize(void);
int PetscGetFlops(double *);
int MatCreate(void *, void **), MatSetSizes(void *, int, int, int, int), MatSetFromOptions(void *);
int MatSetUp(void *), MatGetOwnershipRange(void *, int *, int *),
    MatCreateVecs(void *, void **, void **);
int MatSetValues(void *, int, const int *, int, const int *, const double *, int);
int MatAssemblyBegin(void *, int), MatAssemblyEnd(void *, int), VecSet(void *, double);
int KSPCreate(void *, void **), KSPSetOperators(void *, void *, void *), KSPSetFromOptions(void *);
int KSPSolve(void *, void *, void *);

int main(int argc, char **argv) {
    void *matrix, *x, *b, *solver;
    int n = WIDTH * WIDTH, first, end;
    if (PetscInitialize(&argc, &argv, NULL, NULL) || MatCreate(PETSC_COMM_WORLD, &matrix) ||
        MatSetSizes(matrix, DECIDE, DECIDE, n, n) || MatSetFromOptions(matrix) ||
        MatSetUp(matrix) || MatGetOwnershipRange(matrix, &first, &end))
        return 1;
    for (int i = first; i < end; i++) {
        int near[] = {i, i - WIDTH, i + WIDTH < n ? i + WIDTH : -1, i % WIDTH ? i - 1 : -1,
                      (i + 1) % WIDTH ? i + 1 : -1};
        MatSetValues(matrix, 1, &i, 5, near, (double[]){4, -1, -1, -1, -1}, INSERT);
    }
    double flops;
    if (MatAssemblyBegin(matrix, 0) || MatAssemblyEnd(matrix, 0) || MatCreateVecs(matrix, &x, &b) ||
        VecSet(b, 1) || KSPCreate(PETSC_COMM_WORLD, &solver) ||
        KSPSetOperators(solver, matrix, matrix) || KSPSetFromOptions(solver))
        return 1;
    if (KSPSolve(solver, b, x) || PetscGetFlops(&flops)) // solves
        return 1;
    printf("%.0f\n", flops);
    return PetscFinalize();
}
