/* Runs a list of elementwise operations over arrays a strip at a time, so that intermediate values stay in the cache. */

enum { STRIP = 32, STRIPS = 16 }; /* vectors in a strip; strips in an item of work */

/* code.py reads the names from this list. `x`, `y` and `z` are the operands, `k` and `m` the numbers. */
#define OPERATIONS(O)                                                                                                    \
    O(add, x + y) O(sub, x - y) O(mul, x * y) O(div, x / y) O(mul_add, x * y + z) O(maximum, larger(x, y))               \
    O(minimum, smaller(x, y)) O(plus, x + k) O(times, x * k) O(over, x / k) O(from, k - x) O(into, k / x) O(constant, k) \
    O(clip, at_most(m, at_least(k, x))) O(leaky, choose(x > 0, x, x * k)) O(abs, magnitude(x)) O(sqrt, square_root(x))   \
    O(exp, exponential(x)) O(log, logarithm(x)) O(log1p, log_of_one_plus(x)) O(tanh, hyperbolic_tangent(x))              \
    O(sigmoid, 1 / (1 + exponential(-x))) O(normal_share, normal_share(x)) O(select, choose(x != 0, y, z))               \
    O(equal, as_number(x == y)) O(greater, as_number(x > y)) O(at_least, as_number(x >= y))                              \
    O(within, choose((y >= k) & (y <= m), x, all(0))) O(rectified, choose(y <= 0, all(0), x))                            \
    O(erf, error_function(x)) O(decay_less_one, decay_less_one(x))                                                       \
    O(sloped, choose(y > 0, x, x * k)) O(shrunk, choose(magnitude(x) <= k, all(0), x))

#define NUMBER(name, formula) DO_##name,
enum { OPERATIONS(NUMBER) };

/* Places are numbered: the inputs, the outputs, then the temporaries. `k` and `m` count the call's numbers. */
typedef struct { int32_t code, to, x, y, z, k, m; } Operation;
typedef struct { const Call *call; const Array *walks; size count, strips; } Map;

/* Elements from `start` on, of an array that is broadcast or lies otherwise than the outputs. `to` has room for more. */
static void gather(const Array *x, size start, size count, float *to) {
    size last = x->rank - 1, length = x->shape[last], step = x->step[last], row = start / length, column = start % length;
    size rows_left = 0;
    const float *line = NULL;
    for (; count > 0; column = 0, row++, rows_left--, line += x->step[last - 1]) {
        if (!rows_left) line = x->data + offset_of(x, last, row), rows_left = x->shape[last - 1] - row % x->shape[last - 1];
        size run = least(count, length - column), at = 0;
        const float *from = line + column * step;
        if (step == 1) for (; at < run; at += LANES) *(loose *)(to + at) = load(from + at, run - at);
        else if (!step) for (vec value = all(*from); at < run; at += LANES) *(loose *)(to + at) = value;
        else for (; at < run; at++) to[at] = from[at * step];
        to += run, count -= run;
    }
}

static int map_item(const void *shared, size item) {
    const Map map = *(const Map *)shared;
    const Call *call = map.call;
    size places = call->settings[0], length = call->settings[1], inputs = call->inputs, arrays = inputs + call->outputs;
    const Operation *code = (const Operation *)(call->settings + 2);
    vec strips[places][STRIP + 1];
    loose *at[places];
    EACH(p, places) at[p] = (loose *)strips[p];
    size end = least(map.count, (item + 1) * map.strips * STRIP * LANES);
    for (size start = item * map.strips * STRIP * LANES; start < end; start += STRIP * LANES) {
        size count = least(STRIP * LANES, end - start), vectors = parts(count, LANES), ragged = count % LANES;
        EACH(p, inputs) {
            const Array *x = map.walks + p;
            if (!ragged && x->shape[x->rank - 1] == map.count && x->step[x->rank - 1] == 1) at[p] = (loose *)(x->data + start);
            else strips[p][vectors - 1] = (vec){0}, gather(x, start, count, (float *)(at[p] = (loose *)strips[p]));
        }
        for (size p = inputs; p < arrays; p++) at[p] = (loose *)(ragged ? (float *)strips[p] : call->out[p - inputs].data + start);
        for (const Operation *now = code; now < code + length; now++) {
            loose *to = at[now->to], *first = at[now->x], *second = at[now->y], *third = at[now->z];
            vec k = all(call->numbers[now->k]), m = all(call->numbers[now->m]);
#define CASE(name, formula)                                                            \
    case DO_##name:                                                                    \
        _Pragma("GCC unroll 2") EACH(v, vectors) {                                     \
            __attribute__((unused)) vec x = first[v], y = second[v], z = third[v];     \
            to[v] = formula;                                                           \
        }                                                                              \
        break;
            switch (now->code) { OPERATIONS(CASE) }
        }
        if (ragged) EACH(p, call->outputs) memcpy(call->out[p].data + start, strips[inputs + p], count * 4);
    }
    return 0;
}

/* Settings: the numbers of places and of operations, and the operations. The outputs have one shape. */
static void do_map(Call *call) {
    size count = count_of(call->out), order[RANK];
    const Array *model = NULL;
    EACH(i, call->inputs) {
        const Array *x = call->in + i;
        if ((!model || is_plain(model)) && x->rank == call->out->rank && count_of(x) == count && !is_repeated(x)) model = x;
    }
    EACH(i, call->outputs) output(call, i, model);
    order_of(call->out, call->out->rank, order);
    Array walks[call->inputs + 1];
    EACH(i, call->inputs) {
        Array x = broadcast(call->in + i, call->out);
        walks[i] = permuted(&x, order);
        simplify(walks + i, 1);
        /* A transposition is quicker by itself than an element at a time. */
        if (walks[i].step[walks[i].rank - 1] > 1 && count > 1024 && !is_repeated(&x) && walks[i].rank + (walks[i].shape[0] > 1) > 2)
            x = copied(call, &x, call->out, NULL), walks[i] = permuted(&x, order), simplify(walks + i, 1);
    }
    size strips = least(STRIPS, parts(count, 4 * call->threads * STRIP * LANES));
    share_out(call, map_item, &(Map){call, walks, count, strips}, parts(count, strips * STRIP * LANES), count * parts(call->settings[1], 2));
}
