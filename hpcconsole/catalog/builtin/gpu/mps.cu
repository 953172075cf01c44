// One of two copies that share a GPU. It computes in integers, so any error at all is a fault.
// Usage: mps MEGABYTES OWN-READY-FILE OTHER-READY-FILE. Exits 3 when the GPU has too little memory.
#include <cuda_runtime.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr uint32_t FACTOR = 1664525, TERM = 1013904223;
constexpr int STEPS = 1024, LAUNCHES = 100;

static const char *ready_file;

static void announce() {
    if (FILE *file = fopen(ready_file, "w")) fclose(file);
}

static void check(cudaError_t status, const char *what) {
    if (status == cudaSuccess) return;
    bool full = status == cudaErrorMemoryAllocation;
    printf(full ? "%s needs more than is free: %s\n" : "%s: %s\n", what, cudaGetErrorString(status));
    announce();  // so that the other copy does not wait for this one
    exit(full ? 3 : 2);
}

static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The factors are arguments, so that the compiler cannot fold the loop away.
__global__ void advance(uint32_t *values, size_t count, uint32_t factor, uint32_t term, int steps) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= count) return;
    uint32_t value = values[i];
    for (int step = 0; step < steps; step++) value = value * factor + term;
    values[i] = value;
}

// Recent drivers say so themselves. With older ones, the control daemon lists its clients.
static bool is_mps_client() {
    int enabled = 0;
    if (cudaDeviceGetAttribute(&enabled, cudaDeviceAttr(133), 0) == cudaSuccess) return enabled;
    cudaGetLastError();
    char command[256];
    snprintf(command, sizeof command,
             "for s in $(echo get_server_list | nvidia-cuda-mps-control); do "
             "echo get_client_list $s | nvidia-cuda-mps-control; done | grep -qx %d",
             int(getpid()));
    return system(command) == 0;
}

int main(int argc, char **argv) {
    if (argc != 4 || atol(argv[1]) < 1) return puts("usage: mps MEGABYTES OWN OTHER"), 2;
    ready_file = argv[2];
    size_t bytes = size_t(atol(argv[1])) << 20, count = bytes / sizeof(uint32_t);
    unsigned blocks = unsigned((count + 255) / 256);

    uint32_t *device;
    check(cudaFree(nullptr), "starting CUDA");
    check(cudaMalloc(&device, bytes), "the test's buffer");
    std::vector<uint32_t> values(count);
    for (size_t i = 0; i < count; i++) values[i] = uint32_t(i);
    check(cudaMemcpy(device, values.data(), bytes, cudaMemcpyHostToDevice), "copying to the GPU");
    advance<<<blocks, 256>>>(device, count, FACTOR, TERM, 0);  // loads the kernel before the clock runs
    check(cudaGetLastError(), "launching a kernel");
    check(cudaDeviceSynchronize(), "running a kernel");
    bool client = is_mps_client();

    announce();
    for (double until = now() + 60; access(argv[3], F_OK) && now() < until;) usleep(500);
    double began = now();
    for (int i = 0; i < LAUNCHES; i++) advance<<<blocks, 256>>>(device, count, FACTOR, TERM, STEPS);
    check(cudaDeviceSynchronize(), "running a kernel");
    double ended = now();

    // All those steps together are one multiplication and one addition.
    uint32_t factor = 1, term = 0;
    for (int i = 0; i < STEPS * LAUNCHES; i++) factor *= FACTOR, term = term * FACTOR + TERM;
    check(cudaMemcpy(values.data(), device, bytes, cudaMemcpyDeviceToHost), "copying from the GPU");
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) wrong += values[i] != uint32_t(i) * factor + term;
    printf("mps %d wrong %zu from %.6f to %.6f seconds %.4f\n", client, wrong, began, ended,
           ended - began);
}
