/* Runs a thread on each given core, all at once, and times their work in slices.
 * A core is written CPU:PART, where the part is its socket or its NUMA domain. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SOUND, FAULTY, USAGE, UNFIT };
enum { SLICES = 9, EVERY_PART = -1 };

struct core {
    pthread_t thread;
    int cpu, part;
    void *data;
    size_t wrong;
    double rates[SLICES];
};

/* The program defines these. Each runs on the core's own thread. */
static void prepare(struct core *core);
static double work(struct core *core); /* does a little, and returns how much */
static void verify(struct core *core);

static struct core *cores;
static int core_count;
static double slice_seconds;
static pthread_barrier_t barrier;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void pin(int cpu) {
    cpu_set_t *set = CPU_ALLOC(cpu + 1);
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    CPU_ZERO_S(size, set);
    CPU_SET_S(cpu, size, set);
    if (sched_setaffinity(0, size, set)) {
        printf("UNFIT a thread cannot be bound to CPU %d, so no part could be told apart\n", cpu);
        exit(UNFIT);
    }
    CPU_FREE(set);
}

static void *run_core(void *argument) {
    struct core *core = argument;
    pin(core->cpu);
    prepare(core);
    for (int slice = 0; slice < SLICES; slice++) {
        pthread_barrier_wait(&barrier);
        double began = now(), done = 0, took;
        do {
            done += work(core);
            took = now() - began;
        } while (took < slice_seconds);
        core->rates[slice] = done / took;
    }
    pthread_barrier_wait(&barrier);
    verify(core);
    return NULL;
}

static int read_cores(int count, char **words) {
    cores = calloc(count, sizeof *cores);
    core_count = count;
    for (int i = 0; i < count; i++)
        if (sscanf(words[i], "%d:%d", &cores[i].cpu, &cores[i].part) != 2) return 0;
    return 1;
}

static void run_cores(double seconds) {
    slice_seconds = seconds / SLICES;
    pthread_barrier_init(&barrier, NULL, core_count);
    for (int i = 0; i < core_count; i++) {
        int error = pthread_create(&cores[i].thread, NULL, run_core, &cores[i]);
        if (error) {
            printf("UNFIT thread %d of %d could not start: %s\n", i + 1, core_count, strerror(error));
            exit(UNFIT);
        }
    }
    for (int i = 0; i < core_count; i++) pthread_join(cores[i].thread, NULL);
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* A daemon that wakes up spoils one slice, and a lasting fault all of them. */
static double median_of(const double *rates) {
    double sorted[SLICES];
    memcpy(sorted, rates, sizeof sorted);
    qsort(sorted, SLICES, sizeof *sorted, by_value);
    return sorted[SLICES / 2];
}

static double rate_of(int part) {
    double sums[SLICES] = {0};
    for (int i = 0; i < core_count; i++)
        if (part == EVERY_PART || cores[i].part == part)
            for (int slice = 0; slice < SLICES; slice++) sums[slice] += cores[i].rates[slice];
    return median_of(sums);
}

static int is_first_of_its_part(int index) {
    for (int i = 0; i < index; i++)
        if (cores[i].part == cores[index].part) return 0;
    return 1;
}

/* Prints a line for each core that had wrong numbers, and returns how many those are. */
static int report_faults(const char *kind_of_part) {
    int faulty = 0;
    for (int i = 0; i < core_count; i++) {
        if (cores[i].wrong == 0) continue;
        printf("FAULT %s%d: %zu wrong numbers on CPU %d\n", kind_of_part, cores[i].part,
               cores[i].wrong, cores[i].cpu);
        faulty++;
    }
    return faulty;
}
