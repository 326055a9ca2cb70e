/* Runs a list of elementwise instructions over arrays a strip at a time, so that intermediate values stay in the cache. */

enum { STRIP = 32, STRIPS = 32 }; /* vectors in a strip; strips in an item of work */

INLINE vec all(float value) { return value - (vec){0}; } /* this keeps the sign of a zero */
INLINE vec magnitude(vec x) { return (vec)((mask)x & 0x7fffffff); }
INLINE vec larger(vec a, vec b) { return choose((a > b) | (a != a), a, b); }
INLINE vec smaller(vec a, vec b) { return choose((a < b) | (a != a), a, b); }

INLINE vec square_root(vec x) {
#if defined(__AVX512F__)
    return _mm512_sqrt_ps(x);
#elif defined(__AVX__)
    return _mm256_sqrt_ps(x);
#else
    UNROLLED(i, LANES) x[i] = __builtin_sqrtf(x[i]);
    return x;
#endif
}

/* exp(x) = (1 + rest) * 2^power, where `rest` is accurate even when it is tiny. */
INLINE vec exp_rest(vec x, mask *power) {
    vec shifted = x * 1.44269504f + 12582912.f, whole = shifted - 12582912.f; /* adding 1.5 * 2^23 rounds to an integer */
    vec r = x - whole * 0.693359375f + whole * 2.12194440e-4f;                /* log(2), in two parts */
    *power = (mask)shifted - 0x4b400000;
    return r + r * r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040))))));
}

INLINE vec two_to(mask power) { return (vec)((power + 127) << 23); }

INLINE vec exponential(vec x) {
    mask power;
    vec rest = exp_rest(choose(x < -105, all(-105), choose(x > 89, all(89), x)), &power);
    return (1 + rest) * two_to(power >> 1) * two_to(power - (power >> 1)); /* in halves, to reach subnormals and infinity */
}

INLINE vec hyperbolic_tangent(vec x) {
    mask power;
    vec rest = exp_rest(-2 * choose(magnitude(x) > 10, all(10), magnitude(x)), &power), scale = two_to(power);
    vec less_one = rest * scale + (scale - 1);
    return (vec)((mask)magnitude(less_one / (less_one + 2)) | ((mask)x & INT32_MIN));
}

/* elementwise.py reads the names from this list. `x` and `y` are the operands, `k` and `m` the numbers. */
#define INSTRUCTIONS(I)                                                                                           \
    I(add, x + y) I(sub, x - y) I(mul, x * y) I(div, x / y) I(maximum, larger(x, y)) I(minimum, smaller(x, y))    \
    I(plus, x + k) I(minus, x - k) I(times, x * k) I(over, x / k) I(from, k - x) I(into, k / x)                   \
    I(clip, choose(x < k, k, choose(x > m, m, x))) I(leaky, choose(x > 0, x, x * k)) I(abs, magnitude(x))         \
    I(sqrt, square_root(x)) I(exp, exponential(x)) I(tanh, hyperbolic_tangent(x)) I(sigmoid, 1 / (1 + exponential(-x)))

#define NUMBER(name, formula) DO_##name,
enum { INSTRUCTIONS(NUMBER) };

/* Places are numbered: the inputs, the output, then the temporaries. */
typedef struct { int32_t code, to, x, y; float k, m; } Instruction;
typedef struct { const Instruction *code; size length; float *const *arrays; size inputs, places, count; } Chain;

static int chain_item(const void *shared, size item) {
    const Chain chain = *(const Chain *)shared;
    vec strips[chain.places][STRIP];
    loose *places[chain.places];
    size end = least(chain.count, (item + 1) * STRIPS * STRIP * LANES);
    for (size start = item * STRIPS * STRIP * LANES; start < end; start += STRIP * LANES) {
        size count = least(STRIP * LANES, end - start), vectors = parts(count, LANES), ragged = count % LANES;
        EACH(p, chain.places) places[p] = p <= chain.inputs && !ragged ? (loose *)(chain.arrays[p] + start) : (loose *)strips[p];
        if (ragged) EACH(p, chain.inputs) EACH(v, vectors) strips[p][v] = load(chain.arrays[p] + start + v * LANES, count - v * LANES);
        for (const Instruction *now = chain.code; now < chain.code + chain.length; now++) {
            loose *to = places[now->to], *first = places[now->x], *second = places[now->y];
            vec k = all(now->k), m = all(now->m);
#define CASE(name, formula) \
    case DO_##name: _Pragma("GCC unroll 2") EACH(v, vectors) { vec x = first[v], y = second[v]; (void)y; to[v] = formula; } break;
            switch (now->code) { INSTRUCTIONS(CASE) }
        }
        if (ragged) memcpy(chain.arrays[chain.inputs] + start, strips[chain.inputs], count * 4);
    }
    return 0;
}

void run_chain(const Instruction *code, size length, float *const *arrays, size inputs, size places, size count, size threads) {
    Chain chain = {code, length, arrays, inputs, places, count};
    run(chain_item, &chain, parts(count, STRIPS * STRIP * LANES), count * length >= 1 << 18 ? threads : 1);
}
