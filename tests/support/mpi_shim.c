/* Plants faults under a real MPI, through LD_PRELOAD. Its clock ticks with each reading, so that
 * a busy machine changes no figure. SHIM_SLOW stretches the tick, and SHIM_FAULT is one of the
 * words below. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile int hanging;

static int planted(const char *fault) {
    return getenv("SHIM_FAULT") && !strcmp(getenv("SHIM_FAULT"), fault);
}

double MPI_Wtime(void) {
    static double now;
    return now += 0.05 * (getenv("SHIM_SLOW") ? atof(getenv("SHIM_SLOW")) : 1);
}

/* Once this rank hangs, its watchdog's seconds are short. No test has to wait for them. */
unsigned sleep(unsigned seconds) {
    struct timespec time = {hanging ? 0 : seconds, hanging ? 1000 : 0};
    return nanosleep(&time, NULL);
}

int MPI_Allreduce(const void *own, void *sums, int count, MPI_Datatype type, MPI_Op op, MPI_Comm all) {
    for (hanging = planted("hang"); hanging;) pause();
    int code = PMPI_Allreduce(own, sums, count, type, op, all);
    if (planted("sum") && count > 1) ((long *)sums)[count - 1] ^= 4;
    return code;
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm all,
              MPI_Request *request) {
    if (planted("data")) ((long *)data)[count / 2] |= 1, ((long *)data)[count / 2 + 1] |= 1;
    return PMPI_Isend(data, count, type, to, tag, all, request);
}
