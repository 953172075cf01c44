/* triad MEGABYTES: the best of five passes of a = b + 3c. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    long n = atol(argv[1]) * 1000000 / (3 * sizeof(double));
    double *a = malloc(3 * n * sizeof *a), *b = a + n, *c = b + n, best = 1e9;
    if (!a) return 1;
#pragma omp parallel for
    for (long i = 0; i < n; i++) a[i] = 0, b[i] = 1, c[i] = 2;
    for (int pass = 0; pass < 5; pass++) {
        double began = omp_get_wtime();
#pragma omp parallel for
        for (long i = 0; i < n; i++) a[i] = b[i] + 3 * c[i];
        double took = omp_get_wtime() - began;
        if (took < best) best = took;
    }
    printf("triad %.0f MB/s\n", 3e-6 * n * sizeof *a / best);
    for (long i = 0; i < n; i++)
        if (a[i] != 7) return 1;
    puts("verified");
    return 0;
}
