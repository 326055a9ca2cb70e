/* Sums and maxima over axes, and the kernels that work along each row. Long sums are kept in double. */

enum { TERMS = 32, WIDTH = 4 }; /* terms in one running float; vectors that are summed side by side */
typedef double wide __attribute__((vector_size(LANES * 8), aligned(8)));

/* Of the distances of a row's elements from `centre`, or of their squares. */
INLINE double row_sum(const float *row, size count, const int squared, float centre) {
    double total = 0;
    for (size start = 0; start < count; start += 2 * TERMS * LANES) {
        vec sums[2] = {0};
        size end = least(count, start + 2 * TERMS * LANES);
        for (size at = start; at < end; at += 2 * LANES) UNROLLED(v, 2) if (at + v * LANES < end) {
            vec x = load_or(row + at + v * LANES, end - at - v * LANES, centre);
            sums[v] += squared ? (x - centre) * (x - centre) : x - centre;
        }
        total += total_of(sums[0] + sums[1]);
    }
    return total;
}

INLINE float row_maximum(const float *row, size count) {
    vec top = all(-__builtin_inff());
    for (size at = 0; at < count; at += LANES) top = larger(load_or(row + at, count - at, -__builtin_inff()), top);
    return largest_of(top);
}

typedef struct { const float *data; float *output; size outer, length, inner, is_maximum, each; } Reduction;

static int reduce_rows(const void *shared, size item) {
    const Reduction r = *(const Reduction *)shared;
    for (size row = item * r.each; row < least(r.outer, (item + 1) * r.each); row++)
        r.output[row] = r.is_maximum ? row_maximum(r.data + row * r.length, r.length) : row_sum(r.data + row * r.length, r.length, 0, 0);
    return 0;
}

/* An item is `each` columns of one matrix. */
static int reduce_columns(const void *shared, size item) {
    const Reduction r = *(const Reduction *)shared;
    size bands = parts(r.inner, r.each), first = item % bands * r.each, width = least(r.each, r.inner - first);
    const float *data = r.data + item / bands * r.length * r.inner + first;
    float *to = r.output + item / bands * r.inner + first;
    if (r.is_maximum) {
        copy_run(to, data, width);
        EACH(row, r.length) for (size at = 0; at < width; at += LANES)
            store(to + at, width - at, larger(load(data + row * r.inner + at, width - at), load(to + at, width - at)));
        return 0;
    }
    wide totals[parts(width, LANES)];
    memset(totals, 0, sizeof totals);
    for (size start = 0; start < r.length; start += TERMS)
        for (size at = 0; at < width; at += WIDTH * LANES) {
            vec sums[WIDTH] = {0};
            const float *from = data + start * r.inner + at;
            size rows = least(TERMS, r.length - start), left = width - at;
            if (left >= WIDTH * LANES) EACH(row, rows) UNROLLED(v, WIDTH) sums[v] += load_all(from + row * r.inner + v * LANES);
            else UNROLLED(v, WIDTH) if (v * LANES < left) EACH(row, rows) sums[v] += load(from + row * r.inner + v * LANES, left - v * LANES);
            UNROLLED(v, WIDTH) if (v * LANES < left) totals[at / LANES + v] += __builtin_convertvector(sums[v], wide);
        }
    for (size at = 0; at < width; at += LANES) store(to + at, width - at, __builtin_convertvector(totals[at / LANES], vec));
    return 0;
}

/* Over the middle axis of [outer][length][inner]. */
static void reduce(Call *call, Reduction r) {
    size count = r.outer * r.length * r.inner;
    if (r.inner == 1) r.each = parts(4096, r.length);
    else r.each = least(512, parts(parts(r.inner, parts(team_for(call, count), r.outer)), LINE) * LINE);
    if (r.inner == 1) share_out(call, reduce_rows, &r, parts(r.outer, r.each), count);
    else share_out(call, reduce_columns, &r, r.outer * parts(r.inner, r.each), count);
}

/* Over the axes along which the output would be broadcast to the input. Settings: whether it is the maximum. */
static void do_reduce(Call *call) {
    size order[RANK], rank = call->in->rank;
    order_of(is_repeated(call->in) ? NULL : call->in, rank, order);
    Array x = permuted(call->in, order), kept = *call->in;
    EACH(axis, rank) kept.shape[axis] = axis < rank - call->out->rank ? 1 : call->out->shape[axis - (rank - call->out->rank)];
    kept = permuted(&kept, order);
    for (size last = rank - 1; last >= 0; last--) { /* each run of neighbouring axes in turn */
        if (x.shape[last] == kept.shape[last]) continue;
        x = plain(call, &x);
        Reduction r = {x.data, NULL, 1, 1, 1, call->settings[0]};
        for (size axis = last + 1; axis < rank; axis++) r.inner *= x.shape[axis];
        for (; last >= 0 && kept.shape[last] == 1; last--) r.length *= x.shape[last], x.shape[last] = 1;
        EACH(axis, last + 1) r.outer *= x.shape[axis];
        r.output = place(call, &x, NULL, NULL)->data;
        reduce(call, r);
    }
    call->out->data = x.data, call->out->block = x.block;
    EACH(at, rank) if (order[at] >= rank - call->out->rank) call->out->step[order[at] - (rank - call->out->rank)] = x.step[at];
}

/* Along the last axis. */

typedef struct { const Call *call; const float *data; size rows, length, each; } Rows;

static void along_rows(Call *call, Task task) {
    Array x = plain(call, call->in);
    size length = x.shape[x.rank - 1], count = count_of(&x), each = parts(2048, length);
    EACH(i, call->outputs) output(call, i, NULL);
    share_out(call, task, &(Rows){call, x.data, count / length, length, each}, parts(count / length, each), 4 * count);
}

#define EACH_ROW(row, r, item) for (size row = (item) * (r).each; row < least((r).rows, ((item) + 1) * (r).each); row++)

static int moments_item(const void *shared, size item) {
    const Rows r = *(const Rows *)shared;
    EACH_ROW(row, r, item) {
        const float *x = r.data + row * r.length;
        float rough = row_sum(x, r.length, 0, 0) / r.length;
        float mean = rough + row_sum(x, r.length, 0, rough) / r.length; /* on a flat row, its error would outweigh the variance */
        r.call->out[0].data[row] = mean;
        double squares = row_sum(x, r.length, 1, mean);
        if (squares == __builtin_inf()) { /* a scale of zero would hide the overflow */
            squares = 0;
            EACH(at, r.length) squares += ((double)x[at] - mean) * ((double)x[at] - mean);
        }
        r.call->out[1].data[row] = 1 / __builtin_sqrt(squares / r.length + r.call->numbers[0]);
    }
    return 0;
}

/* The mean, and 1 / sqrt(variance + eps). Numbers: eps. */
static void do_moments(Call *call) { along_rows(call, moments_item); }

static int softmax_item(const void *shared, size item) {
    const Rows r = *(const Rows *)shared;
    const int32_t *lengths = (const int32_t *)r.call->in[1].data;
    EACH_ROW(row, r, item) {
        const float *x = r.data + row * r.length;
        float *y = r.call->out->data + row * r.length;
        size length = lengths ? lengths[row] : r.length;
        float top = row_maximum(x, length);
        for (size at = 0; at < length; at += LANES) store(y + at, length - at, exponential(load_or(x + at, length - at, top) - top));
        float total = row_sum(y, length, 0, 0);
        if (r.call->settings[0]) {
            vec shift = logarithm(all(total));
            for (size at = 0; at < length; at += LANES) store(y + at, length - at, load(x + at, length - at) - top - shift);
        } else {
            vec share = all(1 / total);
            for (size at = 0; at < length; at += LANES) store(y + at, length - at, load(y + at, length - at) * share);
        }
        fill_run(y + length, total == total ? 0 : total, r.length - length);
    }
    return 0;
}

/* Inputs: the data, and each row's length if not all of it counts. Settings: whether it is the logarithm. */
static void do_softmax(Call *call) { along_rows(call, softmax_item); }
