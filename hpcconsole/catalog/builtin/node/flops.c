/* Arithmetic rate by socket: multiply-adds in the widest vectors, within each core's registers.
 * Every block of work must give the same bits each time and on every core, and must keep to a
 * known ellipse. Usage: flops SECONDS CPU:SOCKET... */
#include "cores.h"

#include <math.h>

/* As many independent chains as the registers hold, to keep the pipelines full. */
#if defined(__AVX512F__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__AVX__)
enum { LANES = 4, CHAINS = 7 };
#elif defined(__x86_64__)
enum { LANES = 2, CHAINS = 6 };
#else
enum { LANES = 2, CHAINS = 14 };
#endif
enum { STEPS = 1 << 16, POINTS = CHAINS * LANES };

typedef double vector __attribute__((vector_size(LANES * sizeof(double))));

#define AT(vectors, i) (vectors)[(i) / LANES][(i) % LANES]

struct points {
    vector x[CHAINS], y[CHAINS];
};

static volatile double angle = 0.3; /* read anew for each block, which so cannot be left out */
static struct points start;

/* Points that go round an ellipse. Unlike a sum that converges, they never forget an error. */
static __attribute__((noinline)) void orbit(volatile struct points *points) {
    /* Volatile, or the copies become a memcpy, which keeps the chains out of the registers. */
    const volatile struct points *from = &start;
    vector x[CHAINS], y[CHAINS], turn;
    for (int lane = 0; lane < LANES; lane++) turn[lane] = angle;
    for (int chain = 0; chain < CHAINS; chain++) {
        x[chain] = from->x[chain];
        y[chain] = from->y[chain];
    }
    for (int step = 0; step < STEPS; step++) {
        for (int chain = 0; chain < CHAINS; chain++) x[chain] += turn * y[chain];
        for (int chain = 0; chain < CHAINS; chain++) y[chain] -= turn * x[chain];
    }
    for (int chain = 0; chain < CHAINS; chain++) {
        points->x[chain] = x[chain];
        points->y[chain] = y[chain];
    }
}

static double ellipse_of(const struct points *points, int i) {
    double x = AT(points->x, i), y = AT(points->y, i);
    return x * x + angle * x * y + y * y;
}

static size_t differences(const struct points *one, const struct points *other) {
    size_t count = 0;
    for (int i = 0; i < POINTS; i++)
        count += AT(one->x, i) != AT(other->x, i) || AT(one->y, i) != AT(other->y, i);
    return count;
}

static void prepare(struct core *core) {
    if (posix_memalign(&core->data, sizeof(vector), sizeof(struct points))) abort();
    orbit(core->data);
}

static double work(struct core *core) {
    struct points ends;
    orbit(&ends);
    core->wrong += differences(&ends, core->data);
    return 4.0 * POINTS * STEPS;
}

static void verify(struct core *core) {
    for (int i = 0; i < POINTS; i++)
        core->wrong += !(fabs(ellipse_of(core->data, i) / ellipse_of(&start, i) - 1) < 1e-9);
}

/* A core can be wrong in the same way each time, so it is held against what most cores got. */
static void compare_cores(void) {
    int most = 0, usual = 0;
    for (int i = 0; i < core_count && 2 * most <= core_count; i++) {
        int agreeing = 0;
        for (int j = 0; j < core_count; j++)
            agreeing += !cores[j].wrong && !differences(cores[i].data, cores[j].data);
        if (agreeing > most) {
            most = agreeing;
            usual = i;
        }
    }
    for (int i = 0; i < core_count; i++)
        cores[i].wrong += differences(cores[i].data, cores[usual].data);
}

static void report_socket(int socket) {
    double slowest = INFINITY;
    int slowest_cpu = 0;
    for (int i = 0; i < core_count; i++) {
        if (cores[i].part != socket || median_of(cores[i].rates) >= slowest) continue;
        slowest = median_of(cores[i].rates);
        slowest_cpu = cores[i].cpu;
    }
    printf("socket%d: %.2f GFLOP/s, and %.3f on its slowest core, CPU %d\n", socket,
           rate_of(socket) / 1e9, slowest / 1e9, slowest_cpu);
}

int main(int argc, char **argv) {
    if (argc < 3 || !(atof(argv[1]) > 0) || !read_cores(argc - 2, argv + 2)) {
        fputs("usage: flops SECONDS CPU:SOCKET...\n", stderr);
        return USAGE;
    }
    for (int i = 0; i < POINTS; i++) {
        AT(start.x, i) = 1 + i / 7.0;
        AT(start.y, i) = 2 + i / 11.0;
    }
    run_cores(atof(argv[1]));
    compare_cores();
    if (report_faults("socket")) return FAULTY;
    for (int i = 0; i < core_count; i++)
        if (is_first_of_its_part(i)) report_socket(cores[i].part);
    printf("checked %d cores, with vectors of %d doubles\n", core_count, LANES);
    return SOUND;
}
