/* Batches of matrix products. Each operand has its rows or its columns side by side, so transposing costs nothing. */

typedef struct { const float *data; size batch_step, row_step, column_step; } Matrices;
typedef struct { Matrices left, right; const float *bias; float *output; size rows, columns, depth; Plan plan; } Product;
enum { SLICE = 384 }; /* of the depth: a panel of that many rows stays in the cache */

static void pack_slice(const Matrices *right, const float *from, size depth, size count, size width, float *to) {
    vec columns[LANES];
    if (right->column_step == 1)
        EACH(k, depth) for (size at = 0; at < width; at += LANES) *(vec *)(to + k * width + at) = load(from + k * right->row_step + at, count - at);
    else
        for (size at = 0; at < width; at += LANES) for (size k = 0; k < depth; k += LANES) {
            columns_of(from + at * right->column_step + k, right->column_step, count - at, depth - k, columns);
            EACH(i, least(LANES, depth - k)) *(vec *)(to + (k + i) * width + at) = columns[i];
        }
}

/* The sums are added to `start`, whose rows are `start_step` apart: the bias, the output so far, or nothing.
   They begin at zero, since one running sum over a long axis would round its later terms away. */
INLINE void product_panel(const int vectors, const Matrices *left, size count, const float *packed, size depth,
                          const float *start, size start_step, float *to, size to_step, size width) {
    for (size first = 0; first < count; first += ROWS) {
        vec sums[ROWS][VECTORS];
        const float *rows[ROWS];
        UNROLLED(r, ROWS) {
            rows[r] = left->data + least(first + r, count - 1) * left->row_step;
            UNROLLED(v, vectors) sums[r][v] = (vec){0};
        }
        multiply(sums, vectors, rows, left->column_step, packed, depth, NULL);
        UNROLLED(r, ROWS) if (first + r < count) UNROLLED(v, vectors) {
            if (start) sums[r][v] += load(start + (first + r) * start_step + v * LANES, width - v * LANES);
            store(to + (first + r) * to_step + v * LANES, width - v * LANES, sums[r][v]);
        }
    }
}

static int product_item(const void *shared, size item) {
    const Product p = *(const Product *)shared;
    size matrix = item / p.plan.items, first = item % p.plan.items / p.plan.splits * p.plan.block;
    size count = least(p.plan.block, p.rows - first), each = parts(p.depth, parts(p.depth, SLICE)), step = odd(padded(count));
    float *packed = scratch(each * (PANEL + (p.left.column_step == 1 ? 0 : step)));
    if (!packed) return 1;
    for (size k = 0; k < p.depth; k += each) {
        size depth = least(each, p.depth - k);
        Matrices left = p.left;
        left.data += matrix * left.batch_step + first * left.row_step + k * left.column_step;
        if (left.column_step != 1) { /* each step along the depth would be a step to another page */
            EACH(i, depth) memcpy(packed + each * PANEL + i * step, left.data + i * left.column_step, count * 4);
            left = (Matrices){packed + each * PANEL, 0, 1, step};
        }
        EACH_PANEL(p.plan, item, p.columns) {
            size column = panel * PANEL, width = panel_width(p.columns, panel);
            const float *right = p.right.data + matrix * p.right.batch_step + k * p.right.row_step + column * p.right.column_step;
            float *to = p.output + (matrix * p.rows + first) * p.columns + column;
            pack_slice(&p.right, right, depth, p.columns - column, width, packed);
            WITH_VECTORS(width / LANES, product_panel(vectors, &left, count, packed, depth, k ? to : p.bias ? p.bias + column : NULL,
                                                      k ? p.columns : 0, to, p.columns, p.columns - column))
        }
    }
    return free(packed), 0;
}

int multiply_matrices(const float *left, size left_batch, size left_row, size left_column, const float *right, size right_batch,
                      size right_row, size right_column, const float *bias, float *output, size batch, size rows, size columns,
                      size depth, size threads) {
    Product p = {{left, left_batch, left_row, left_column}, {right, right_batch, right_row, right_column}, bias, output,
                 rows, columns, depth, plan(rows, 288, columns, batch >= threads ? 1 : threads)};
    return run(product_item, &p, batch * p.plan.items, threads);
}

/* A dense layer on a few rows, as in decoding or serving. Its time goes into reading the weight, so that is read in place, once. */

typedef struct { const float *data, *weight, *bias; float *output; size rows, units, depth, block; } Dense;
enum { UNITS = 4 };

INLINE void dense_tile(const Dense *d, const int rows, size row, size unit) {
    const float *weights[UNITS], *data = d->data + row * d->depth;
    vec totals[2][UNITS] = {0};
    UNROLLED(u, UNITS) weights[u] = d->weight + least(unit + u, d->units - 1) * d->depth;
    for (size start = 0; start < d->depth; start += RUN * LANES) {
        vec sums[2][UNITS] = {0};
        size k = start, end = least(start + RUN * LANES, d->depth);
        for (; k + LANES <= end; k += LANES) UNROLLED(u, UNITS) {
            if (!row) __builtin_prefetch(weights[u] + UNITS * d->depth + k);
            UNROLLED(r, rows) sums[r][u] += load_all(data + r * d->depth + k) * load_all(weights[u] + k);
        }
        if (k < end) UNROLLED(u, UNITS) UNROLLED(r, rows)
            sums[r][u] += load_some(data + r * d->depth + k, end - k) * load_some(weights[u] + k, end - k);
        UNROLLED(r, rows) UNROLLED(u, UNITS) totals[r][u] += sums[r][u];
    }
    UNROLLED(r, rows) UNROLLED(u, UNITS) if (unit + u < d->units)
        d->output[(row + r) * d->units + unit + u] = total_of(totals[r][u]) + (d->bias ? d->bias[unit + u] : 0);
}

static int dense_item(const void *shared, size item) {
    const Dense d = *(const Dense *)shared;
    for (size unit = item * d.block; unit < least((item + 1) * d.block, d.units); unit += UNITS) {
        size row = 0;
        for (; row + 2 <= d.rows; row += 2) dense_tile(&d, 2, row, unit);
        if (row < d.rows) dense_tile(&d, 1, row, unit);
    }
    return 0;
}

void dense_on_few_rows(const float *data, const float *weight, const float *bias, float *output, size rows, size units,
                       size depth, size threads) {
    size block = parts(units, UNITS * 4 * threads) * UNITS;
    run(dense_item, &(Dense){data, weight, bias, output, rows, units, depth, block}, parts(units, block), threads);
}
