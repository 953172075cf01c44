/* heat STEPS: diffusion on a ring of cells. The answer is the same for any number of ranks. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 840 };

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int rank, ranks;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks < 2) MPI_Abort(MPI_COMM_WORLD, 3); /* each rank was started alone */
    int first = CELLS * rank / ranks, own = CELLS * (rank + 1) / ranks - first;
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    double now[CELLS + 2], next[CELLS + 2], part = 0, energy, began = MPI_Wtime();
    for (int i = 1; i <= own; i++) now[i] = sin(2 * M_PI * 3 * (first + i) / CELLS);
    for (int step = atoi(argv[1]); step > 0; step--) {
        MPI_Sendrecv(&now[own], 1, MPI_DOUBLE, right, 0, &now[0], 1, MPI_DOUBLE, left, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&now[1], 1, MPI_DOUBLE, left, 1, &now[own + 1], 1, MPI_DOUBLE, right, 1,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 1; i <= own; i++) next[i] = (now[i - 1] + 2 * now[i] + now[i + 1]) / 4;
        memcpy(now + 1, next + 1, own * sizeof *now);
    }
    for (int i = 1; i <= own; i++) part += now[i] * now[i];
    MPI_Reduce(&part, &energy, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("energy %.6f\ntook %.6f s\n", energy, MPI_Wtime() - began);
    return MPI_Finalize();
}
