/* Vectors as wide as this machine's, PyTorch's threads, and the register tile that all products are made of. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#if defined(__AVX__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
enum { LANES = 16, VECTORS = 4 };
#elif defined(__AVX__)
enum { LANES = 8, VECTORS = 2 };
#else
enum { LANES = 4, VECTORS = 4 };
#endif
enum { ROWS = 6, PANEL = VECTORS * LANES }; /* a register tile is ROWS by PANEL */
enum { RUN = 256 }; /* terms in one running sum. The longer it is, the more of each it rounds away */

typedef int64_t size;
typedef float vec __attribute__((vector_size(LANES * 4)));
typedef float loose __attribute__((vector_size(LANES * 4), aligned(4))); /* a vec at any address */
typedef int32_t mask __attribute__((vector_size(LANES * 4)));

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, n) for (size i = 0; i < (n); i++)
#define UNROLLED(i, n) _Pragma("GCC unroll 16") for (int i = 0; i < (n); i++)

INLINE size least(size a, size b) { return a < b ? a : b; }
INLINE size parts(size total, size each) { return (total + each - 1) / each; }
INLINE size padded(size channels) { return parts(channels, LANES) * LANES; }
INLINE vec choose(mask yes, vec a, vec b) { return (vec)((yes & (mask)a) | (~yes & (mask)b)); }

INLINE float total_of(vec parts) {
    float total = 0;
    UNROLLED(lane, LANES) total += parts[lane];
    return total;
}

/* The last vector of a row may be partial: `count` is how many elements are left. Masks keep calls out of the loops. */
#if defined(__AVX512F__)
INLINE vec load_some(const float *from, size count) { return _mm512_maskz_loadu_ps((1 << count) - 1, from); }
INLINE void store_some(float *to, size count, vec value) { _mm512_mask_storeu_ps(to, (1 << count) - 1, value); }
#elif defined(__AVX__)
INLINE __m256i first(size count) { return (__m256i)((mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count); }
INLINE vec load_some(const float *from, size count) { return _mm256_maskload_ps(from, first(count)); }
INLINE void store_some(float *to, size count, vec value) { _mm256_maskstore_ps(to, first(count), value); }
#else
INLINE vec load_some(const float *from, size count) { return (vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0}; }
INLINE void store_some(float *to, size count, vec value) { UNROLLED(i, LANES - 1) if (i < count) to[i] = value[i]; }
#endif

INLINE vec load_all(const float *from) { return *(const loose *)from; }
INLINE vec load(const float *from, size count) { return count >= LANES ? load_all(from) : load_some(from, count); }

INLINE void store(float *to, size count, vec value) {
    if (count >= LANES) *(loose *)to = value;
    else store_some(to, count, value);
}

#if defined(__AVX512F__)
#define ZIP(h) 0 + h, 16 + h, 1 + h, 17 + h, 2 + h, 18 + h, 3 + h, 19 + h, 4 + h, 20 + h, 5 + h, 21 + h, 6 + h, 22 + h, 7 + h, 23 + h
#elif defined(__AVX__)
#define ZIP(h) 0 + h, 8 + h, 1 + h, 9 + h, 2 + h, 10 + h, 3 + h, 11 + h
#else
#define ZIP(h) 0 + h, 4 + h, 1 + h, 5 + h
#endif
#if defined(__clang__)
#define SHUFFLE(a, b, order) __builtin_shufflevector(a, b, order)
#else
#define SHUFFLE(a, b, order) __builtin_shuffle(a, b, (mask){order})
#endif

/* The columns of up to LANES rows, which lie `step` apart and have `count` elements left. What is missing is zero. */
static void columns_of(const float *from, size step, size rows, size count, vec columns[LANES]) {
    vec now[LANES], next[LANES];
    UNROLLED(r, LANES) now[r] = r < rows ? load(from + r * step, count) : (vec){0};
    UNROLLED(round, __builtin_ctz(LANES)) {
        UNROLLED(r, LANES / 2) {
            next[2 * r] = SHUFFLE(now[r], now[r + LANES / 2], ZIP(0));
            next[2 * r + 1] = SHUFFLE(now[r], now[r + LANES / 2], ZIP(LANES / 2));
        }
        UNROLLED(r, LANES) now[r] = next[r];
    }
    UNROLLED(r, LANES) columns[r] = now[r];
}

INLINE size panel_width(size columns, size panel) { return least(PANEL, padded(columns) - panel * PANEL); }

/* A step between rows of a buffer. An odd number of vectors keeps them from sharing cache sets. */
INLINE size odd(size floats) { return floats | LANES; }

static float *scratch(size floats) { return aligned_alloc(64, parts(floats, 16) * 64); }

/* Work is shared among the OpenMP threads that PyTorch already has, since two pools would fight for the cores. */

typedef int (*Task)(const void *job, size item); /* nonzero if it failed */
typedef struct { Task task; const void *job; size items, next; int failed; } Queue;
static void (*fork_join)(void (*)(void *), void *, unsigned, unsigned);

void use_threads(void *gomp_parallel) { fork_join = gomp_parallel; }
size lanes(void) { return LANES; }

static void drain(void *shared) {
    Queue *queue = shared;
    for (size item; (item = __atomic_fetch_add(&queue->next, 1, __ATOMIC_RELAXED)) < queue->items;)
        if (queue->task(queue->job, item)) __atomic_store_n(&queue->failed, 1, __ATOMIC_RELAXED);
}

static int run(Task task, const void *job, size items, size threads) {
    Queue queue = {task, job, items, 0, 0};
    if (threads > 1 && items > 1) fork_join(drain, &queue, threads, 0);
    else drain(&queue);
    return queue.failed;
}

/* An item of work is a block of rows and a split of the panels. */
typedef struct { size block, splits, items; } Plan;

/* Blocks of at most `most` rows, as many as give each thread a fair share. With few, the panels are split instead. */
static Plan plan(size rows, size most, size columns, size threads) {
    size blocks = parts(rows, most);
    size splits = blocks % threads && blocks < 4 * threads && parts(columns, PANEL) >= 2 * threads ? threads : 1;
    size block = parts(parts(rows, splits > 1 ? blocks : parts(blocks, threads) * threads), ROWS) * ROWS;
    return (Plan){block, splits, parts(rows, block) * splits};
}

#define EACH_PANEL(plan, item, columns)                                                              \
    for (size split = (item) % (plan).splits, panel = split * parts(columns, PANEL) / (plan).splits; \
         panel < (split + 1) * parts(columns, PANEL) / (plan).splits; panel++)

/* sums += rows x columns. Each row's elements lie `step` apart; columns is depth by `vectors` vectors.
   `ahead` is memory that a later tile needs, fetched a line at a time meanwhile. */
INLINE void multiply(vec sums[ROWS][VECTORS], const int vectors, const float *const rows[ROWS], size step,
                     const float *columns, size depth, const float *ahead) {
    for (size k = 0, at = 0; k < depth; k++, at += step, columns += vectors * LANES) {
        vec column[VECTORS];
        UNROLLED(v, vectors) column[v] = *(const vec *)(columns + v * LANES);
        if (ahead) __builtin_prefetch(ahead + k * 16, 0, 2);
        UNROLLED(r, ROWS) UNROLLED(v, vectors) sums[r][v] += rows[r][at] * column[v];
    }
}

/* Makes `vectors` a constant, so that the tile stays in registers. */
#define WITH_VECTORS(count, call)                                          \
    if (VECTORS > 3 && (count) == 4) { const int vectors = VECTORS; call; } \
    else if (VECTORS > 2 && (count) == 3) { const int vectors = VECTORS - 1; call; } \
    else if ((count) == 2) { const int vectors = 2; call; }                \
    else { const int vectors = 1; call; }
