// Each GPU's bandwidth, one GPU at a time: to and from the host, within its memory, and to each
// peer. Every word that was moved is checked.
// Usage: gpu-bandwidth MEGABYTES EXPECTED-GPUS. With 0 megabytes it chooses the size of a buffer.
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "devices.cuh"

constexpr int THREADS = 256, CHECKING_BLOCKS = 4096, ROUNDS = 11;
constexpr size_t MEBIBYTE = size_t(1) << 20;

typedef unsigned long long Word;

__host__ __device__ inline Word pattern(size_t index, Word seed) {
    Word word = (index + 1) * 0x9e3779b97f4a7c15ull + seed;
    return word ^ (word >> 29);
}

__global__ void fill(Word *words, size_t count, Word seed) {
    size_t stride = size_t(gridDim.x) * blockDim.x;
    for (size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; i < count; i += stride)
        words[i] = pattern(i, seed);
}

__global__ void count_right(const Word *words, size_t count, Word seed, Count *tally) {
    size_t stride = size_t(gridDim.x) * blockDim.x;
    unsigned right = 0;
    for (size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; i < count; i += stride)
        right += words[i] == pattern(i, seed);
    add_to(tally, right);
}

__global__ void copy_words(uint4 *to, const uint4 *from, size_t count) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < count) to[i] = from[i];
}

struct Buffer {
    Buffer(int gpu, size_t bytes) : gpu(gpu), count(bytes / sizeof(Word)) {
        check(cudaSetDevice(gpu), gpu, "starting CUDA");
        check(cudaMalloc(&words, bytes), gpu, "allocating memory");
    }
    Buffer(const Buffer &) = delete;
    ~Buffer() { cudaFree(words); }

    void write(Word seed) {
        check(cudaSetDevice(gpu), gpu, "starting CUDA");
        seconds_of(gpu, "filling memory", [&] { fill<<<CHECKING_BLOCKS, THREADS>>>(words, count, seed); });
    }

    Count wrong(Word seed) const {
        check(cudaSetDevice(gpu), gpu, "starting CUDA");
        Tally tally(gpu);
        seconds_of(gpu, "checking memory", [&] {
            count_right<<<CHECKING_BLOCKS, THREADS>>>(words, count, seed, tally.on_device);
        });
        return count - tally.read();
    }

    int gpu;
    size_t count;
    Word *words;
};

static bool faulty = false;

// The median round, after one to warm up.
template <typename Work>
static double rate_of(int gpu, size_t bytes, const char *what, Work work) {
    check(cudaSetDevice(gpu), gpu, "starting CUDA");
    seconds_of(gpu, what, work);
    std::vector<double> rounds;
    for (int round = 0; round < ROUNDS; round++) rounds.push_back(seconds_of(gpu, what, work));
    std::sort(rounds.begin(), rounds.end());
    return bytes / rounds[ROUNDS / 2] / 1e9;
}

static void report(const std::string &part, const char *metric, double rate, Count wrong) {
    if (wrong == 0) {
        printf("%s: %s %.2f GB/s\n", part.c_str(), metric, rate);
        return;
    }
    printf("FAULT %s: %llu words were wrong after the %s copy\n", part.c_str(), wrong, metric);
    faulty = true;
}

// Host memory lands beside the CPU that allocates it, and the far socket's would look slow.
static void move_beside(int gpu, const cpu_set_t &allowed) {
    cudaDeviceProp p = properties_of(gpu);
    char path[96];
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%04x:%02x:%02x.0/local_cpulist",
             p.pciDomainID, p.pciBusID, p.pciDeviceID);
    cpu_set_t beside;
    CPU_ZERO(&beside);
    if (FILE *file = fopen(path, "r")) {
        int first, last;
        while (fscanf(file, "%d", &first) == 1) {
            if (fscanf(file, "-%d", &last) != 1) last = first;
            for (int cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
                if (CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &beside);
            fgetc(file);
        }
        fclose(file);
    }
    sched_setaffinity(0, sizeof beside, CPU_COUNT(&beside) ? &beside : &allowed);
}

static std::string name_of(int gpu) { return "gpu" + std::to_string(gpu); }

static void measure_host(int gpu, size_t bytes) {
    bytes = std::min(bytes, 256 * MEBIBYTE);  // plenty for the link, and the job's memory may be small
    Buffer device(gpu, bytes);
    Word *host;
    check(cudaMallocHost(&host, bytes), gpu, "pinning host memory");
    for (size_t i = 0; i < device.count; i++) host[i] = pattern(i, 1);
    device.write(0);
    double rate = rate_of(gpu, bytes, "copying from the host", [&] {
        cudaMemcpyAsync(device.words, host, bytes, cudaMemcpyHostToDevice);
    });
    report(name_of(gpu), "host_to_device", rate, device.wrong(1));

    device.write(2);
    rate = rate_of(gpu, bytes, "copying to the host", [&] {
        cudaMemcpyAsync(host, device.words, bytes, cudaMemcpyDeviceToHost);
    });
    Count wrong = 0;
    for (size_t i = 0; i < device.count; i++) wrong += host[i] != pattern(i, 2);
    report(name_of(gpu), "device_to_host", rate, wrong);
    cudaFreeHost(host);
}

static void measure_memory(int gpu, size_t bytes) {
    Buffer from(gpu, bytes), to(gpu, bytes);
    from.write(3);
    to.write(0);
    size_t count = bytes / sizeof(uint4);
    unsigned blocks = unsigned((count + THREADS - 1) / THREADS);
    double rate = rate_of(gpu, 2 * bytes, "copying within its memory", [&] {
        copy_words<<<blocks, THREADS>>>((uint4 *)to.words, (const uint4 *)from.words, count);
    });
    report(name_of(gpu), "memory", rate, to.wrong(3));
}

static void measure_peer(int gpu, int peer, size_t bytes) {
    int reachable = 0;
    check(cudaDeviceCanAccessPeer(&reachable, gpu, peer), gpu, "looking for its peers");
    // Without peer access CUDA copies through the host, which shows beside the nodes that have it.
    check(cudaSetDevice(gpu), gpu, "starting CUDA");
    if (reachable) check(cudaDeviceEnablePeerAccess(peer, 0), gpu, "enabling peer access");
    {
        Buffer from(gpu, bytes), to(peer, bytes);
        from.write(4 + gpu);
        to.write(0);
        double rate = rate_of(gpu, bytes, "copying to a peer", [&] {
            cudaMemcpyPeerAsync(to.words, peer, from.words, gpu, bytes);
        });
        report(name_of(gpu) + "-to-" + name_of(peer), "peer", rate, to.wrong(4 + gpu));
    }
    check(cudaSetDevice(gpu), gpu, "starting CUDA");
    if (reachable) check(cudaDeviceDisablePeerAccess(peer), gpu, "disabling peer access");
}

// The size of a buffer. Two must fit, and one must be far larger than the cache.
static size_t size_for(int gpu, size_t asked) {
    size_t available, total, least = std::max(4 * size_t(properties_of(gpu).l2CacheSize), 16 * MEBIBYTE);
    check(cudaSetDevice(gpu), gpu, "starting CUDA");
    check(cudaMemGetInfo(&available, &total), gpu, "starting CUDA");
    size_t bytes = asked;
    if (asked == 0) bytes = std::max(least, std::min(2048 * MEBIBYTE, total / 8));
    bytes = (bytes + MEBIBYTE - 1) / MEBIBYTE * MEBIBYTE;
    if (bytes < least) {
        printf("UNFIT %zu MiB would measure the cache of gpu%d; set megabytes to %zu or more\n",
               bytes >> 20, gpu, (least + MEBIBYTE - 1) >> 20);
        leave(TOO_SMALL);
    }
    if (2 * bytes + 64 * MEBIBYTE > available) {
        printf("UNFIT gpu%d has %zu MiB free, too little for two buffers of %zu MiB\n", gpu,
               available >> 20, bytes >> 20);
        leave(TOO_SMALL);
    }
    return bytes;
}

int main(int argc, char **argv) {
    cpu_set_t allowed;
    if (argc != 3 || atol(argv[1]) < 0 || sched_getaffinity(0, sizeof allowed, &allowed)) {
        fputs("usage: gpu-bandwidth MEGABYTES EXPECTED-GPUS\n", stderr);
        return USAGE;
    }
    int gpus = list_gpus(atoi(argv[2]));
    std::vector<size_t> bytes;
    for (int gpu = 0; gpu < gpus; gpu++) bytes.push_back(size_for(gpu, atol(argv[1]) * MEBIBYTE));
    for (int gpu = 0; gpu < gpus; gpu++) {
        move_beside(gpu, allowed);
        measure_host(gpu, bytes[gpu]);
        measure_memory(gpu, bytes[gpu]);
    }
    for (int gpu = 0; gpu < gpus; gpu++) {
        move_beside(gpu, allowed);
        for (int peer = 0; peer < gpus; peer++)
            if (peer != gpu) measure_peer(gpu, peer, std::min({bytes[gpu], bytes[peer], 256 * MEBIBYTE}));
    }
    if (faulty) return FAULTY;
    printf("checked %d GPUs\n", gpus);
    return SOUND;
}
