/* threading funneled|multiple */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int asked = strcmp(argv[1], "multiple") ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE, granted;
    MPI_Init_thread(NULL, NULL, asked, &granted);
    printf("granted %s %s\n", granted >= asked ? "at least" : "less than", argv[1]);
    return MPI_Finalize();
}
