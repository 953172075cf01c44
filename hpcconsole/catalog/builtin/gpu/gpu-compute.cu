// Each GPU's arithmetic rate, with all GPUs busy at once, as under a real job's heat and power.
// Every result of every launch must equal, bit for bit, what the host computed.
// Usage: gpu-compute SECONDS EXPECTED-GPUS. The seconds are for each kind of arithmetic.
#include <cuda_fp16.h>
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#include <mma.h>
#endif

#include <atomic>
#include <cmath>
#include <thread>
#include <vector>

#include "devices.cuh"

constexpr int THREADS = 256, BLOCKS_AN_SM = 32, WARP = 32;
constexpr int CHAINS = 4, STEPS = 1 << 14;
constexpr int TILE = 16, CELLS = TILE * TILE, PRODUCTS = 1 << 12;

// A point that goes round a circle. Unlike a sum that converges, it never forgets an error.
template <typename Real>
__host__ __device__ inline void orbit(Real *ends, int lane, Real angle) {
    Real x[CHAINS], y[CHAINS];
    for (int chain = 0; chain < CHAINS; chain++) {
        x[chain] = Real(1 + lane);
        y[chain] = Real(1 + chain);
    }
#ifdef __CUDA_ARCH__
#pragma unroll 32
#endif
    for (int step = 0; step < STEPS; step++) {
        for (int chain = 0; chain < CHAINS; chain++) x[chain] = fma(y[chain], angle, x[chain]);
        for (int chain = 0; chain < CHAINS; chain++) y[chain] = fma(x[chain], -angle, y[chain]);
    }
    for (int chain = 0; chain < CHAINS; chain++) ends[chain] = y[chain];
}

template <typename Real>
__global__ void run_orbits(const Real *expected, Real angle, Count *tally) {
    int lane = threadIdx.x % WARP;
    Real ends[CHAINS];
    orbit(ends, lane, angle);
    unsigned right = 0;
    for (int chain = 0; chain < CHAINS; chain++) right += ends[chain] == expected[lane * CHAINS + chain];
    add_to(tally, right);
}

// Small whole numbers, whose sums stay below 2^24 and so are exact in any order.
__host__ __device__ inline int left_cell(int cell) { return cell * 7 % 11 - 5; }
__host__ __device__ inline int right_cell(int cell) { return cell * 5 % 13 - 6; }

__global__ void run_products(const float *expected, int products, Count *tally) {
#if __CUDA_ARCH__ >= 700
    using namespace nvcuda;
    __shared__ __align__(32) half left[CELLS], right[CELLS];
    __shared__ __align__(32) float results[THREADS / WARP][CELLS];
    for (int cell = threadIdx.x; cell < CELLS; cell += THREADS) {
        left[cell] = __int2half_rn(left_cell(cell));
        right[cell] = __int2half_rn(right_cell(cell));
    }
    __syncthreads();
    wmma::fragment<wmma::matrix_a, TILE, TILE, TILE, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, TILE, TILE, TILE, half, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, TILE, TILE, TILE, float> sums[CHAINS];
    wmma::load_matrix_sync(a, left, TILE);
    wmma::load_matrix_sync(b, right, TILE);
    for (int chain = 0; chain < CHAINS; chain++) wmma::fill_fragment(sums[chain], float(chain));
    for (int product = 0; product < products; product++)
        for (int chain = 0; chain < CHAINS; chain++) wmma::mma_sync(sums[chain], a, b, sums[chain]);
    float *result = results[threadIdx.x / WARP];
    unsigned matches = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++) {
        wmma::store_matrix_sync(result, sums[chain], TILE, wmma::mem_row_major);
        __syncwarp();
        for (int cell = threadIdx.x % WARP; cell < CELLS; cell += WARP)
            matches += result[cell] == expected[cell] + chain;
        __syncwarp();
    }
    add_to(tally, matches);
#endif
}

struct Kind {
    const char *name;
    double operations_a_thread;
    int results_a_thread;
};

static std::atomic<bool> faulty(false);

template <typename Real, typename Launch>
static void measure(int gpu, double seconds, Kind kind, const std::vector<Real> &expected, Launch launch) {
    Real *on_device;
    size_t bytes = expected.size() * sizeof(Real);
    check(cudaMalloc(&on_device, bytes), gpu, "allocating memory");
    check(cudaMemcpy(on_device, expected.data(), bytes, cudaMemcpyHostToDevice), gpu, "copying to it");
    int blocks = properties_of(gpu).multiProcessorCount * BLOCKS_AN_SM;
    Tally tally(gpu);
    Count launches = 0, timed_launches = 0;
    double spent = 0, timed = 0;
    while (spent < seconds || timed_launches == 0) {
        double took = seconds_of(gpu, kind.name, [&] { launch(blocks, on_device, tally.on_device); });
        if (spent > seconds / 3) {  // by then its clock has settled
            timed += took;
            timed_launches++;
        }
        spent += took;
        launches++;
    }
    Count threads = Count(blocks) * THREADS;
    Count results = launches * threads * kind.results_a_thread, wrong = results - tally.read();
    cudaFree(on_device);
    if (wrong) {
        printf("FAULT gpu%d: %llu of %llu %s results were wrong\n", gpu, wrong, results, kind.name);
        faulty = true;
        return;
    }
    double operations = kind.operations_a_thread * threads * timed_launches;
    printf("gpu%d: %s %.1f GFLOP/s\n", gpu, kind.name, operations / timed / 1e9);
}

template <typename Real>
static void measure_orbits(int gpu, double seconds, const char *name) {
    const Real angle = Real(0.3);
    std::vector<Real> expected(WARP * CHAINS);
    for (int lane = 0; lane < WARP; lane++) orbit(&expected[lane * CHAINS], lane, angle);
    Kind kind = {name, 4.0 * CHAINS * STEPS, CHAINS};
    measure(gpu, seconds, kind, expected, [&](int blocks, const Real *ends, Count *tally) {
        run_orbits<<<blocks, THREADS>>>(ends, angle, tally);
    });
}

static void measure_products(int gpu, double seconds) {
    cudaFuncAttributes built;
    check(cudaFuncGetAttributes(&built, run_products), gpu, "loading a kernel");
    if (built.ptxVersion < 70) {
        printf("gpu%d has no tensor cores that this build can use\n", gpu);
        return;
    }
    std::vector<float> expected(CELLS);
    for (int cell = 0; cell < CELLS; cell++) {
        int row = cell / TILE, column = cell % TILE, sum = 0;
        for (int k = 0; k < TILE; k++) sum += left_cell(row * TILE + k) * right_cell(k * TILE + column);
        expected[cell] = float(sum * PRODUCTS);
    }
    Kind kind = {"tensor", 2.0 * TILE * CELLS * CHAINS * PRODUCTS / WARP, CHAINS * CELLS / WARP};
    measure(gpu, seconds, kind, expected, [&](int blocks, const float *sums, Count *tally) {
        run_products<<<blocks, THREADS>>>(sums, PRODUCTS, tally);
    });
}

static void measure_all(int gpu, double seconds) {
    check(cudaSetDevice(gpu), gpu, "starting CUDA");
    measure_orbits<float>(gpu, seconds, "fp32");
    measure_orbits<double>(gpu, seconds, "fp64");
    measure_products(gpu, seconds);
}

int main(int argc, char **argv) {
    if (argc != 3 || !(atof(argv[1]) > 0)) {
        fputs("usage: gpu-compute SECONDS EXPECTED-GPUS\n", stderr);
        return USAGE;
    }
    int gpus = list_gpus(atoi(argv[2]));
    std::vector<std::thread> threads;
    for (int gpu = 0; gpu < gpus; gpu++) threads.emplace_back(measure_all, gpu, atof(argv[1]));
    for (std::thread &thread : threads) thread.join();
    if (faulty) return FAULTY;
    printf("checked %d GPUs\n", gpus);
    return SOUND;
}
