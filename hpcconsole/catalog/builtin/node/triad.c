/* Memory bandwidth by NUMA domain: STREAM's triad, with each core in its own domain's memory.
 * Usage: triad MEGABYTES SECONDS CPU:DOMAIN... */
#include "cores.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_DOMAINS = 1024, BITS = 8 * sizeof(long), BIND = 2 /* MPOL_BIND */ };
enum { GAP = 136 }; /* so that the arrays do not compete for the same cache sets */

struct arrays {
    double *a, *b, *c;
    long passes;
};

static size_t length;

/* Left alone, the kernel takes another domain's pages when this one is full of cached files.
 * It refuses a domain that has no memory, and then the nearest is right. */
static void bind_to(int domain, void *memory, size_t bytes) {
    unsigned long mask[MOST_DOMAINS / BITS] = {0};
    if (domain < 0 || domain >= MOST_DOMAINS) return;
    mask[domain / BITS] = 1UL << domain % BITS;
    syscall(SYS_mbind, memory, bytes, BIND, mask, (unsigned long)MOST_DOMAINS, 0);
}

static void prepare(struct core *core) {
    size_t bytes = 3 * (length + GAP) * sizeof(double);
    struct arrays *own = calloc(1, sizeof *own);
    double *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        printf("UNFIT the arrays could not be allocated: %s\n", strerror(errno));
        exit(UNFIT);
    }
    bind_to(core->part, memory, bytes);
    own->a = memory;
    own->b = own->a + length + GAP;
    own->c = own->b + length + GAP;
    for (size_t i = 0; i < length; i++) {
        own->a[i] = 0;
        own->b[i] = i;
        own->c[i] = 1 + i % 1021;
    }
    core->data = own;
}

static void triad(double *restrict a, const double *restrict b, const double *restrict c) {
    for (size_t i = 0; i < length; i++) a[i] = b[i] + 3 * c[i];
}

/* Each pass reads what the last one wrote, so an error in any of them lasts until the end. */
static double work(struct core *core) {
    struct arrays *own = core->data;
    double *written = own->a;
    triad(own->a, own->b, own->c);
    own->a = own->b;
    own->b = written;
    own->passes++;
    return 3.0 * sizeof(double) * length;
}

static void verify(struct core *core) {
    struct arrays *own = core->data;
    for (size_t i = 0; i < length; i++)
        core->wrong += own->b[i] != i + 3.0 * own->passes * (1 + i % 1021);
}

int main(int argc, char **argv) {
    if (argc < 4 || atol(argv[1]) < 1 || !(atof(argv[2]) > 0) || !read_cores(argc - 3, argv + 3)) {
        fputs("usage: triad MEGABYTES SECONDS CPU:DOMAIN...\n", stderr);
        return USAGE;
    }
    length = ((size_t)atol(argv[1]) << 20) / (3 * sizeof(double)) / core_count;
    run_cores(atof(argv[2]));
    if (report_faults("numa")) return FAULTY;
    for (int i = 0; i < core_count; i++)
        if (is_first_of_its_part(i))
            printf("numa%d: triad %.1f MB/s\n", cores[i].part, rate_of(cores[i].part) / 1e6);
    printf("triad %.1f MB/s on %d cores\n", rate_of(EVERY_PART) / 1e6, core_count);
    printf("checked %zu numbers\n", length * core_count);
    return SOUND;
}
