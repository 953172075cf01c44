/* matmul ORDER...: multiplies two square matrices of each order. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static int multiply(long n) {
    double *a = calloc(3 * n * n, sizeof *a), *b = a + n * n, *c = b + n * n;
    if (!a) return 1;
    for (long i = 0; i < n * n; i++) a[i] = 2, b[i] = 3;
    double began = omp_get_wtime();
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        for (long k = 0; k < n; k++)
            for (long j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
    printf("order %ld: %.4f Gflop/s\n", n, 2e-9 * n * n * n / (omp_get_wtime() - began));
    for (long i = 0; i < n * n; i++)
        if (c[i] != 6 * n) return 1;
    puts("verified");
    free(a);
    return 0;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (multiply(atol(argv[i]))) return 1;
    return 0;
}
