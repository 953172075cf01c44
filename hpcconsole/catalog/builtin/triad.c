/* Memory bandwidth: a[i] = b[i] + 3 * c[i], a thread pinned to each CPU that we may use. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 10 };

static size_t length;
static pthread_barrier_t barrier;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

struct worker {
    pthread_t thread;
    int cpu;
    size_t wrong;
    double began[ROUNDS], ended[ROUNDS];
};

static void *work(void *argument) {
    struct worker *self = argument;
    cpu_set_t own;
    size_t i;
    int round;
    double *a, *b, *c;

    CPU_ZERO(&own);
    CPU_SET(self->cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
    /* Each thread touches its own arrays first, which puts them in its own NUMA node. */
    a = malloc(3 * length * sizeof *a);
    if (!a) {
        perror("triad");
        exit(1);
    }
    b = a + length;
    c = b + length;
    for (i = 0; i < length; i++) a[i] = 0, b[i] = i, c[i] = 2;
    for (round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&barrier);
        self->began[round] = now();
        for (i = 0; i < length; i++) a[i] = b[i] + 3 * c[i];
        self->ended[round] = now();
    }
    for (i = 0; i < length; i++) self->wrong += a[i] != i + 6.0;
    return NULL;
}

int main(int argc, char **argv) {
    static struct worker workers[CPU_SETSIZE];
    cpu_set_t allowed;
    int threads = 0, i, round;
    size_t wrong = 0;
    double best = 1e30;

    if (argc != 2 || atol(argv[1]) < 1 || sched_getaffinity(0, sizeof allowed, &allowed)) {
        fputs("usage: triad MEGABYTES\n", stderr);
        return 2;
    }
    for (i = 0; i < CPU_SETSIZE; i++)
        if (CPU_ISSET(i, &allowed)) workers[threads++].cpu = i;
    length = ((size_t)atol(argv[1]) << 20) / (3 * sizeof(double)) / threads;
    pthread_barrier_init(&barrier, NULL, threads);
    for (i = 0; i < threads; i++)
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i])) return 1;
    for (i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        wrong += workers[i].wrong;
    }
    for (round = 0; round < ROUNDS; round++) {
        double first = 1e30, last = 0;
        for (i = 0; i < threads; i++) {
            if (workers[i].began[round] < first) first = workers[i].began[round];
            if (workers[i].ended[round] > last) last = workers[i].ended[round];
        }
        if (last - first < best) best = last - first;
    }
    printf("triad %.1f MB/s on %d CPUs, %zu wrong\n",
           3.0 * sizeof(double) * length * threads / best / 1e6, threads, wrong);
    return wrong != 0;
}
