/* A small test of MPI and the network under it, with one rank a node.
 * Usage: probe hello|pair|allreduce RANKS SECONDS PATIENCE
 * Rank 0 says where each rank runs. A line that starts with FAULT or HUNG may come from any rank. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SOUND, FAULTY, USAGE, NO_JOB, HUNG };
enum { NAME = 256, LARGE = 1 << 20, WORDS = LARGE / sizeof(long), WINDOW = 8, TRIPS = 8 };
enum { FEWEST_SAMPLES = 5, MOST_SAMPLES = 100000 };

static int rank, ranks;
static char host[NAME];
static const char *node;
static double samples[MOST_SAMPLES];

static pthread_mutex_t progress = PTHREAD_MUTEX_INITIALIZER;
static const char *call;
static int seconds_in_call, patience;

static void enter(const char *name) {
    pthread_mutex_lock(&progress);
    call = name;
    seconds_in_call = 0;
    pthread_mutex_unlock(&progress);
}

/* It counts its own sleeps, so that neither a suspended job nor a clock that is set misleads it. */
static void *watchdog(void *unused) {
    for (;;) {
        sleep(1);
        pthread_mutex_lock(&progress);
        /* Starting and ending take longer, the more ranks there are. */
        int slow = !strcmp(call, "MPI_Init") || !strcmp(call, "MPI_Finalize");
        if (++seconds_in_call > (slow ? 2 * patience : patience) + ranks / 50) {
            printf("HUNG %s did not return in %d s\n", call, seconds_in_call - 1);
            fflush(stdout);
            _exit(HUNG);
        }
        pthread_mutex_unlock(&progress);
    }
    return unused;
}

static void fault(const char *what) {
    printf("FAULT %s on %s\n", what, node);
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, FAULTY);
    exit(FAULTY);
}

static void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory) fault("no memory for the messages");
    return memory;
}

static void say_where_the_ranks_are(void) {
    char own[NAME] = {0}, *all = allocate(rank == 0 ? (size_t)ranks * NAME : 1);
    snprintf(own, sizeof own, "%.120s %.120s", node, host);
    enter("MPI_Gather");
    MPI_Gather(own, NAME, MPI_CHAR, all, NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (int i = 0; rank == 0 && i < ranks; i++) printf("rank %d on %s\n", i, all + (size_t)i * NAME);
    fflush(stdout);
    free(all);
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Other traffic and daemons spoil some samples, and a fault all of them. So a quick one counts. */
static double quick_time(int count) {
    qsort(samples, count, sizeof *samples, by_value);
    return samples[count / 10];
}

static int wants_more(int count, double began, double seconds) {
    return count < FEWEST_SAMPLES || (count < MOST_SAMPLES && MPI_Wtime() - began < seconds);
}

static void send_word(long word) {
    enter("MPI_Send");
    MPI_Send(&word, 1, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD);
}

static long receive_word(void) {
    long word = -1;
    enter("MPI_Recv");
    MPI_Recv(&word, 1, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return word;
}

static void latency(double seconds) {
    long word = 0;
    if (rank == 1) {
        while ((word = receive_word()) != 0) send_word(word);
        return;
    }
    int count = 0;
    for (double began = MPI_Wtime(); wants_more(count, began, seconds); count++) {
        double start = MPI_Wtime();
        for (int trip = 0; trip < TRIPS; trip++) {
            send_word(++word);
            if (receive_word() != word) fault("a small message came back changed");
        }
        samples[count] = (MPI_Wtime() - start) / (2 * TRIPS);
    }
    send_word(0);
    printf("latency %.3f us\n", quick_time(count) * 1e6);
}

static long word_at(long turn, size_t place) {
    return (long)((turn + 1) * 0x9E3779B97F4A7C15ULL + place * 0x100000001B3ULL);
}

static void move_window(long *words, int sending) {
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        enter(sending ? "MPI_Isend" : "MPI_Irecv");
        long *own = words + i * WORDS;
        if (sending) MPI_Isend(own, WORDS, MPI_LONG, 1 - rank, 1, MPI_COMM_WORLD, &requests[i]);
        else MPI_Irecv(own, WORDS, MPI_LONG, 1 - rank, 1, MPI_COMM_WORLD, &requests[i]);
    }
    enter("MPI_Waitall");
    MPI_Waitall(WINDOW, requests, statuses);
}

/* A sample is several windows, so that the wait for the answer counts for little. Its data is
 * written before the clock starts and compared after it stops. */
static void bandwidth(int sender, double seconds) {
    enum { WINDOWS = 2 };
    long *words = allocate((size_t)WINDOW * LARGE);
    int count = 0;
    for (double began = MPI_Wtime();; count++) {
        if (rank == sender) {
            int more = wants_more(count, began, seconds);
            for (size_t i = 0; i < WINDOW * WORDS; i++) words[i] = word_at(count, i);
            send_word(more);
            if (!more) break;
            receive_word();
        } else {
            if (!receive_word()) break;
            send_word(0);
        }
        double start = MPI_Wtime();
        for (int window = 0; window < WINDOWS; window++) move_window(words, rank == sender);
        if (rank == sender) {
            receive_word();
            samples[count] = MPI_Wtime() - start;
            continue;
        }
        send_word(0);
        for (size_t i = 0; i < WINDOW * WORDS; i++)
            if (words[i] != word_at(count, i)) fault("a large message arrived changed");
    }
    free(words);
    /* Rank 0 prints everything, so that no launcher can mix the lines up. */
    long rate = rank == sender ? (long)(1e-3 * WINDOWS * WINDOW * LARGE / quick_time(count)) : 0;
    if (sender == 1 && rank == 1) send_word(rate);
    if (sender == 1 && rank == 0) rate = receive_word();
    if (rank == 0) printf("from rank %d: %d bytes at %.3f MB/s\n", sender, LARGE, rate / 1e3);
}

/* The first word carries rank 0's wish to go on. Each other one has a sum that all ranks know. */
static void allreduce(int length, double seconds) {
    long *own = allocate(length * sizeof *own), *sums = allocate(length * sizeof *sums);
    long of_ranks = (long)ranks * (ranks + 1) / 2;
    int count = 0;
    for (double began = MPI_Wtime();; count++) {
        own[0] = rank == 0 && wants_more(count, began, seconds);
        for (int i = 1; i < length; i++) own[i] = (rank + 1L) * (i + count);
        enter("MPI_Barrier");
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        enter("MPI_Allreduce");
        MPI_Allreduce(own, sums, length, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        double took = MPI_Wtime() - start;
        int wrong = sums[0] != 0 && sums[0] != 1;
        for (int i = 1; i < length; i++) wrong |= sums[i] != of_ranks * (i + count);
        if (wrong || (sums[0] && count == MOST_SAMPLES)) fault("MPI_Allreduce gave a wrong sum");
        if (!sums[0]) break;
        /* It has taken as long as it took the slowest rank. */
        MPI_Allreduce(&took, &samples[count], 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    if (count < FEWEST_SAMPLES) fault("MPI_Allreduce gave a wrong sum");
    if (rank == 0)
        printf("allreduce of %zu bytes: %.3f us\n", length * sizeof *own, quick_time(count) * 1e6);
    free(own);
    free(sums);
}

int main(int argc, char **argv) {
    if (argc != 5 || atoi(argv[2]) < 1 || !(atof(argv[3]) > 0) || atoi(argv[4]) < 1) {
        fputs("usage: probe hello|pair|allreduce RANKS SECONDS PATIENCE\n", stderr);
        return USAGE;
    }
    const char *mode = argv[1];
    double seconds = atof(argv[3]);
    int joined;
    pthread_t thread;
    ranks = atoi(argv[2]);
    patience = atoi(argv[4]);
    gethostname(host, sizeof host - 1);
    node = getenv("SLURMD_NODENAME") ? getenv("SLURMD_NODENAME") : host;

    enter("MPI_Init");
    pthread_create(&thread, NULL, watchdog, NULL);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &joined);
    if (joined != ranks) { /* as when each rank takes itself for the whole job */
        if (rank == 0) printf("APART the ranks formed a job of %d, and not of %d\n", joined, ranks);
        MPI_Finalize();
        return NO_JOB;
    }
    say_where_the_ranks_are();
    if (!strcmp(mode, "pair") && ranks == 2) {
        latency(seconds / 3);
        bandwidth(0, seconds / 3);
        bandwidth(1, seconds / 3);
    } else if (!strcmp(mode, "allreduce")) {
        allreduce(2, seconds / 2);
        allreduce(WORDS, seconds / 2);
    }
    enter("MPI_Finalize");
    MPI_Finalize();
    if (rank == 0) printf("checked %d ranks\n", ranks);
    return SOUND;
}
