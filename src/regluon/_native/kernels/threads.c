/* Work is shared among the OpenMP threads that PyTorch already has, since two pools would fight for the cores.

   Each thread begins with a share of its own, which its cache may still hold from the kernel before. Then it helps the
   others. No result depends on who did an item. */

typedef int (*Task)(const void *job, size item); /* nonzero if memory ran out */
typedef struct { size next __attribute__((aligned(64))); } Share;
typedef struct { Task task; const void *job; size items, threads; Share *shares; int failed; } Queue;
static void (*fork_join)(void (*)(void *), void *, unsigned, unsigned);
static int (*thread_number)(void);

void use_threads(void *gomp_parallel, void *omp_get_thread_num) { fork_join = gomp_parallel, thread_number = omp_get_thread_num; }

static void drain(void *shared) {
    Queue *queue = shared;
    size own = thread_number();
    EACH(turn, queue->threads) {
        size share = (own + turn) % queue->threads, end = (share + 1) * queue->items / queue->threads;
        for (size item; (item = __atomic_fetch_add(&queue->shares[share].next, 1, __ATOMIC_RELAXED)) < end;)
            if (queue->task(queue->job, item)) __atomic_store_n(&queue->failed, 1, __ATOMIC_RELAXED);
    }
}

/* `team` is all of PyTorch's threads or one: OpenMP ends the threads that a smaller team leaves out. */
static int run_items(Task task, const void *job, size items, size team) {
    int failed = 0;
    if (team < 2 || items < 2) {
        EACH(item, items) failed |= task(job, item);
        return failed;
    }
    Share shares[team];
    EACH(share, team) shares[share].next = share * items / team;
    Queue queue = {task, job, items, team, shares, 0};
    fork_join(drain, &queue, team, 0);
    return queue.failed;
}

/* A step between rows of a buffer. An odd number of lines keeps them from sharing cache sets. */
INLINE size odd(size floats) { return (parts(floats, LINE) | 1) * LINE; }

static float *scratch(size floats) { return aligned_alloc(64, parts(floats, LINE) * 64); }
