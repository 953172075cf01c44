// What the GPU programs share. Each line that they print begins with the GPU that it is about.
#pragma once
#include <cuda_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

enum Exit { SOUND = 0, FAULTY = 1, USAGE = 2, TOO_SMALL = 3 };

typedef unsigned long long Count;

// Without destructors, which could wait for ever on a GPU that has hung.
[[noreturn]] inline void leave(Exit status) {
    fflush(stdout);
    _exit(status);
}

inline void check(cudaError_t status, int gpu, const char *what) {
    if (status == cudaSuccess) return;
    printf("FAULT gpu%d: %s: %s\n", gpu, what, cudaGetErrorString(status));
    leave(FAULTY);
}

inline cudaDeviceProp properties_of(int gpu) {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, gpu), gpu, "reading its properties");
    return properties;
}

// Prints the GPUs, and returns how many there are. An `expected` of 0 accepts any number.
inline int list_gpus(int expected) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess || count == 0) {
        printf("FAULT CUDA finds no GPU: %s\n", cudaGetErrorString(status));
        leave(FAULTY);
    }
    for (int gpu = 0; gpu < count; gpu++) {
        cudaDeviceProp p = properties_of(gpu);
        printf("gpu%d is %s at %04x:%02x:%02x.0, with %d SMs and %zu MiB\n", gpu, p.name,
               p.pciDomainID, p.pciBusID, p.pciDeviceID, p.multiProcessorCount,
               p.totalGlobalMem >> 20);
    }
    if (count < expected) {
        printf("FAULT CUDA finds %d GPUs, and the job was given %d\n", count, expected);
        leave(FAULTY);
    }
    return count;
}

// Seconds by the GPU's own clock, for what `work` puts in the current device's default stream.
template <typename Work>
double seconds_of(int gpu, const char *what, Work work) {
    cudaEvent_t began, ended;
    check(cudaEventCreate(&began), gpu, what);
    check(cudaEventCreate(&ended), gpu, what);
    check(cudaEventRecord(began), gpu, what);
    work();
    check(cudaGetLastError(), gpu, what);
    check(cudaEventRecord(ended), gpu, what);
    check(cudaEventSynchronize(ended), gpu, what);
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, began, ended), gpu, what);
    cudaEventDestroy(began);
    cudaEventDestroy(ended);
    return milliseconds / 1e3;
}

// Counts on the current device. Kernels add the right values, so that one that never ran fails.
class Tally {
  public:
    explicit Tally(int gpu) : gpu_(gpu) {
        check(cudaMalloc(&on_device, sizeof(Count)), gpu_, "allocating a counter");
        check(cudaMemset(on_device, 0, sizeof(Count)), gpu_, "clearing a counter");
    }
    Tally(const Tally &) = delete;
    ~Tally() { cudaFree(on_device); }

    Count read() const {
        Count count = 0;
        check(cudaMemcpy(&count, on_device, sizeof count, cudaMemcpyDeviceToHost), gpu_,
              "checking the results");
        return count;
    }

    Count *on_device;

  private:
    int gpu_;
};

// Every thread of a block must call it.
__device__ inline void add_to(Count *tally, unsigned right) {
    __shared__ unsigned in_block;
    if (threadIdx.x == 0) in_block = 0;
    __syncthreads();
    atomicAdd(&in_block, right);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(tally, Count(in_block));
}
