/* Each thread of each rank prints a line. It is valid C++ too. */
#include <omp.h>
#include <stdio.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

int main(void) {
    int rank = 0;
#ifdef WITH_MPI
    int granted;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
#pragma omp parallel
#pragma omp critical
    printf("rank %d thread %d\n", rank, omp_get_thread_num());
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
