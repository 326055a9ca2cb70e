/* Vectors as wide as this machine's. */
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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
enum { LINE = 16 }; /* floats in a line of the cache */

typedef int64_t size;
typedef float vec __attribute__((vector_size(LANES * 4)));
typedef float loose __attribute__((vector_size(LANES * 4), aligned(4))); /* a vec at any address */
typedef int32_t mask __attribute__((vector_size(LANES * 4)));

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, n) for (size i = 0; i < (n); i++)
#define UNROLLED(i, n) _Pragma("GCC unroll 16") for (int i = 0; i < (n); i++)

INLINE size least(size a, size b) { return a < b ? a : b; }
INLINE size most(size a, size b) { return a > b ? a : b; }
INLINE size parts(size total, size each) { return (total + each - 1) / each; }
INLINE size padded(size channels) { return parts(channels, LANES) * LANES; }
INLINE vec all(float value) { return value - (vec){0}; } /* this keeps the sign of a zero */
INLINE vec choose(mask yes, vec a, vec b) { return (vec)((yes & (mask)a) | (~yes & (mask)b)); }

/* NaN in `x` stays NaN. */
#if defined(__AVX512F__)
INLINE vec at_least(vec low, vec x) { return _mm512_max_ps(low, x); }
INLINE vec at_most(vec high, vec x) { return _mm512_min_ps(high, x); }
#elif defined(__AVX__)
INLINE vec at_least(vec low, vec x) { return _mm256_max_ps(low, x); }
INLINE vec at_most(vec high, vec x) { return _mm256_min_ps(high, x); }
#else
INLINE vec at_least(vec low, vec x) { return choose(x < low, low, x); }
INLINE vec at_most(vec high, vec x) { return choose(x > high, high, x); }
#endif
INLINE vec larger(vec a, vec b) { return choose(a != a, a, at_least(a, b)); }
INLINE vec smaller(vec a, vec b) { return choose(a != a, a, at_most(a, b)); }

/* The last vector of a row may be partial: `count` is how many elements are left. Masks keep calls out of the loops. */
#if defined(__AVX512F__)
INLINE vec load_some(const float *from, size count) { return _mm512_maskz_loadu_ps((1 << count) - 1, from); }
INLINE void store_some(float *to, size count, vec value) { _mm512_mask_storeu_ps(to, (1 << count) - 1, value); }
#elif defined(__AVX__)
INLINE __m256i first(size count) { return (__m256i)((mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count); }
INLINE vec load_some(const float *from, size count) { return _mm256_maskload_ps(from, first(count)); }

INLINE void store_some(float *to, size count, vec value) { /* a masked store is slow on AMD's */
    __m128 part = _mm256_castps256_ps128(value);
    if (count & 4) _mm_storeu_ps(to, part), part = _mm256_extractf128_ps(value, 1), to += 4;
    if (count & 2) _mm_storel_pi((__m64 *)to, part), part = _mm_movehl_ps(part, part), to += 2;
    if (count & 1) _mm_store_ss(to, part);
}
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

INLINE float total_of(vec x) {
    UNROLLED(round, __builtin_ctz(LANES)) x = SHUFFLE(x, x, ZIP(0)) + SHUFFLE(x, x, ZIP(LANES / 2));
    return x[0];
}

INLINE float largest_of(vec x) {
    UNROLLED(round, __builtin_ctz(LANES)) x = larger(SHUFFLE(x, x, ZIP(0)), SHUFFLE(x, x, ZIP(LANES / 2)));
    return x[0];
}

/* Like `load`, with `filler` for what is missing. */
INLINE vec load_or(const float *from, size count, float filler) {
    static const int32_t places[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if (count >= LANES) return load_all(from);
    return choose((mask)load_all((const float *)places) < (int32_t)count, load_some(from, count), all(filler));
}

/* The columns of a whole square, whose rows lie `step` apart. */
INLINE void transposed(const float *from, size step, vec columns[LANES]) {
#if defined(__AVX__) && !defined(__AVX512F__) /* the loads move the halves, which shuffles do slowly */
    UNROLLED(half, 2) {
        vec rows[4];
        UNROLLED(r, 4) rows[r] = _mm256_loadu2_m128(from + (r + 4) * step + 4 * half, from + r * step + 4 * half);
        vec a = _mm256_unpacklo_ps(rows[0], rows[1]), b = _mm256_unpacklo_ps(rows[2], rows[3]);
        vec c = _mm256_unpackhi_ps(rows[0], rows[1]), d = _mm256_unpackhi_ps(rows[2], rows[3]);
        columns[4 * half] = _mm256_shuffle_ps(a, b, 0x44), columns[4 * half + 1] = _mm256_shuffle_ps(a, b, 0xee);
        columns[4 * half + 2] = _mm256_shuffle_ps(c, d, 0x44), columns[4 * half + 3] = _mm256_shuffle_ps(c, d, 0xee);
    }
#else
    vec next[LANES];
    UNROLLED(r, LANES) columns[r] = load_all(from + r * step);
    UNROLLED(round, __builtin_ctz(LANES)) {
        UNROLLED(r, LANES / 2) {
            next[2 * r] = SHUFFLE(columns[r], columns[r + LANES / 2], ZIP(0));
            next[2 * r + 1] = SHUFFLE(columns[r], columns[r + LANES / 2], ZIP(LANES / 2));
        }
        UNROLLED(r, LANES) columns[r] = next[r];
    }
#endif
}

/* Writes the columns of a matrix as rows, with zeros up to `width` in each. */
static void transpose(float *to, size to_step, size width, const float *from, size step, size rows, size columns) {
    for (size row = 0; row < width; row += LANES)
        for (size column = 0; column < columns; column += LANES) {
            vec square[LANES];
            float *corner = to + column * to_step + row;
            if (row + LANES <= rows && column + LANES <= columns) {
                transposed(from + row * step + column, step, square);
                UNROLLED(i, LANES) *(loose *)(corner + i * to_step) = square[i];
                continue;
            }
            vec edge[LANES];
            EACH(r, LANES) edge[r] = row + r < rows ? load(from + (row + r) * step + column, columns - column) : (vec){0};
            transposed((float *)edge, LANES, square);
            EACH(i, least(LANES, columns - column)) store(corner + i * to_step, width - row, square[i]);
        }
}

INLINE void copy_run(float *to, const float *from, size count) {
    size at = 0;
    for (; at + LANES <= count; at += LANES) *(loose *)(to + at) = load_all(from + at);
    if (at == count) return;
    if (at) *(loose *)(to + count - LANES) = load_all(from + count - LANES);
    else EACH(i, count) ((volatile float *)to)[i] = from[i];
}

INLINE void add_run(float *to, const float *from, size count) {
    size at = 0;
    for (; at + LANES <= count; at += LANES) *(loose *)(to + at) += load_all(from + at);
    for (; at < count; at++) to[at] += from[at];
}

INLINE void fill_run(float *to, float value, size count) {
    size at = 0;
    for (; at + LANES <= count; at += LANES) *(loose *)(to + at) = all(value);
    for (; at < count; at++) ((volatile float *)to)[at] = value;
}
