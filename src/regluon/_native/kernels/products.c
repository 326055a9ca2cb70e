/* Matrix products, of which convolutions are made too.

   The right operand is packed a slice at a time, just before its use and while the next is being fetched. That costs
   a few percent, and no weight is ever held twice. */

enum { ROWS = 6, PANEL = VECTORS * LANES }; /* a register tile is ROWS by PANEL */
enum { PACKED = 4096 * VECTORS / 2 + 2048, SLICE = 384 }; /* floats that are packed at once; terms in one running sum */
enum { LONGEST = 64 * SLICE }; /* a longer depth is cut into shares, which are summed in double */

/* What is done to a sum on its way out, in this order. The first two are for each column, and padded to whole vectors. */
typedef struct { const float *scale, *shift, *residual; float low, high, slope; } Exit;
static const Exit UNCHANGED = {NULL, NULL, NULL, -__builtin_inff(), __builtin_inff(), 1};

/* Where tables are given, they say where each row and each column begins. That is how a convolution's windows are read. */
typedef struct { const float *data; size batch_step, row_step, column_step; const size *rows, *columns; } Matrices;

typedef struct {
    Matrices left, right;
    size batch, rows, depth, columns;
    float *output;
    size batch_step, row_step; /* of the output and the residual */
    size exit_step;            /* from one matrix's scale and shift to the next one's */
    Exit exit;
    size block, splits, shares; /* an item is a block of rows, a split of the panels and a share of the depth */
} Product;

INLINE size panel_width(size columns, size panel) { return least(PANEL, padded(columns) - panel * PANEL); }

INLINE vec activated(const Exit *exit, vec x) {
    x = at_most(all(exit->high), at_least(all(exit->low), x));
    return exit->slope == 1 ? x : choose(x < 0, x * exit->slope, x);
}

/* One vector's way out. `at` is its place in the output, where `left` elements of the row remain. */
INLINE void finish(const Exit *exit, float *output, size at, size column, size left, vec x) {
    if (exit->scale) x *= load_all(exit->scale + column);
    if (exit->shift) x += load_all(exit->shift + column);
    if (exit->residual) x += load(exit->residual + at, left);
    store(output + at, left, activated(exit, x));
}

/* sums += rows x columns. Each row's elements lie `step` apart, or at `offsets`. */
INLINE void multiply(vec sums[ROWS][VECTORS], const int vectors, const float *const rows[ROWS], size step, const size *offsets,
                     const float *columns, size column_step, size depth) {
    _Pragma("GCC unroll 4") EACH(k, depth) {
        vec column[VECTORS];
        size at = offsets ? offsets[k] : k * step;
        UNROLLED(v, vectors) column[v] = load_all(columns + k * column_step + v * LANES);
        UNROLLED(r, ROWS) UNROLLED(v, vectors) sums[r][v] += rows[r][at] * column[v];
    }
}

/* Makes `vectors` a constant, so that the tile stays in registers. */
#define WITH_VECTORS(count, call)                                                    \
    if (VECTORS > 3 && (count) == 4) { const int vectors = VECTORS; call; }          \
    else if (VECTORS > 2 && (count) == 3) { const int vectors = VECTORS - 1; call; } \
    else if ((count) == 2) { const int vectors = 2; call; }                          \
    else { const int vectors = 1; call; }

/* `depth` rows of `count` columns, into rows of `width`. */
static void pack(const Matrices *right, const float *from, size depth, size count, size width, float *to) {
    if (right->row_step == 1) transpose(to, width, width, from, right->column_step, least(count, width), depth);
    else if (count >= PANEL) EACH(k, depth) UNROLLED(v, VECTORS) *(vec *)(to + k * PANEL + v * LANES) = load_all(from + k * right->row_step + v * LANES);
    else EACH(k, depth) for (size at = 0; at < width; at += LANES) *(vec *)(to + k * width + at) = load(from + k * right->row_step + at, count - at);
}

/* Rows that lie side by side, into [tile][depth][ROWS]. */
static void gather_rows(const Matrices *left, size first, size last, size depth, float *to) {
    for (size start = 0; start < depth; start += LINE)
        for (size row = first; row < last; row += ROWS) {
            float *own = to + (row - first) / ROWS * odd(depth * ROWS);
            for (size k = start; k < least(depth, start + LINE); k++) {
                const float *from = left->data + k * left->column_step + row;
                if (row + ROWS <= last) memcpy(own + k * ROWS, from, 4 * ROWS);
                else UNROLLED(r, ROWS) own[k * ROWS + r] = from[least(r, last - row - 1)];
            }
        }
}

/* Memory that is fetched a few lines at a time, between tiles. */
typedef struct { const float *run; size at, length, step, runs, each; } Ahead;

static Ahead ahead_of(const Matrices *right, const float *from, size depth, size columns, size turns) {
    Ahead a = right->row_step == 1 ? (Ahead){from, 0, depth, right->column_step, columns} : (Ahead){from, 0, columns, right->row_step, depth};
    a.each = parts(a.runs * parts(a.length, LINE), turns);
    return a;
}

INLINE void fetch_some(Ahead *a) {
    for (size line = 0; line < a->each && a->runs > 0; line++) {
        __builtin_prefetch(a->run + a->at, 0, 2);
        if ((a->at += LINE) >= a->length) a->at = 0, a->run += a->step, a->runs--;
    }
}

/* One slice of the depth, for one matrix. Unless it is the last, its sums wait in the output. */
typedef struct { Matrices left; Exit exit; float *output; size row_step, depth, is_first, is_last, is_gathered; } Slice;

static __attribute__((noinline)) void leave_edge(const Slice *s, vec sums[ROWS][VECTORS], size row, size rows, size column, size left) {
    EACH(r, rows) for (size at = 0; at < least(left, PANEL); at += LANES) {
        size place = (row + r) * s->row_step + column + at;
        vec x = sums[r][at / LANES] + (s->is_first ? (vec){0} : load(s->output + place, left - at));
        finish(s->is_last ? &s->exit : &UNCHANGED, s->output, place, column + at, left - at, x);
    }
}

#define EACH_SUM UNROLLED(v, vectors) UNROLLED(r, ROWS)
#define LEFT_AT(v) (v < vectors - 1 ? LANES : left - v * LANES) /* only the last vector may be partial */

INLINE void tile(const Slice *s, const int vectors, const float *const lines[ROWS], const float *columns, size column_step,
                 size row, size rows, size column, size left) {
    vec sums[ROWS][VECTORS];
    EACH_SUM sums[r][v] = (vec){0};
    const float *const side_by_side[ROWS] = {*lines, *lines + 1, *lines + 2, *lines + 3, *lines + 4, *lines + 5};
    if (s->is_gathered) multiply(sums, vectors, side_by_side, ROWS, NULL, columns, column_step, s->depth);
    else if (s->left.columns) multiply(sums, vectors, lines, 0, s->left.columns, columns, column_step, s->depth);
    else if (s->left.column_step == 1 && column_step == vectors * LANES) multiply(sums, vectors, lines, 1, NULL, columns, vectors * LANES, s->depth);
    else multiply(sums, vectors, lines, s->left.column_step, NULL, columns, column_step, s->depth);
    if (rows < ROWS) {
        vec spilt[ROWS][VECTORS];
        EACH_SUM spilt[r][v] = sums[r][v];
        return leave_edge(s, spilt, row, least(rows, ROWS), column, left);
    }
    const Exit *exit = &s->exit;
    size step = s->row_step, corner = row * step + column;
    float *to = s->output + corner;
    if (!s->is_first) EACH_SUM sums[r][v] += load(to + r * step + v * LANES, LEFT_AT(v));
    if (s->is_last) {
        if (exit->scale) EACH_SUM sums[r][v] = sums[r][v] * load_all(exit->scale + column + v * LANES) + load_all(exit->shift + column + v * LANES);
        else if (exit->shift) EACH_SUM sums[r][v] += load_all(exit->shift + column + v * LANES);
        if (exit->residual) EACH_SUM sums[r][v] += load(exit->residual + corner + r * step + v * LANES, LEFT_AT(v));
        if (exit->low > -__builtin_inff()) EACH_SUM sums[r][v] = at_least(all(exit->low), sums[r][v]);
        if (exit->high < __builtin_inff()) EACH_SUM sums[r][v] = at_most(all(exit->high), sums[r][v]);
        if (exit->slope != 1) EACH_SUM sums[r][v] = choose(sums[r][v] < 0, sums[r][v] * exit->slope, sums[r][v]);
    }
    EACH_SUM store(to + r * step + v * LANES, LEFT_AT(v), sums[r][v]);
}

static Slice slice_of(const Product *p, size matrix, size share) {
    Slice s = {p->left, p->exit, p->output + matrix * p->batch_step + share * p->batch * p->batch_step, p->row_step};
    s.left.data += matrix * p->left.batch_step;
    if (s.exit.scale) s.exit.scale += matrix * p->exit_step;
    if (s.exit.shift) s.exit.shift += matrix * p->exit_step;
    if (s.exit.residual) s.exit.residual += matrix * p->batch_step;
    return s;
}

static int product_item(const void *shared, size item) {
    const Product *p = shared;
    size blocks = parts(p->rows, p->block), panels = parts(p->columns, PANEL), split = item % p->splits;
    size first = item / p->splits % blocks * p->block, last = least(first + p->block, p->rows);
    size share = item / p->splits / blocks % p->shares, matrix = item / p->splits / blocks / p->shares;
    size first_panel = split * panels / p->splits, last_panel = (split + 1) * panels / p->splits;
    size begin = share * p->depth / p->shares, end = (share + 1) * p->depth / p->shares;
    size each = padded(parts(end - begin, parts(end - begin, SLICE))), together = most(1, PACKED / (each * PANEL));
    const float *right = p->right.data + matrix * p->right.batch_step;
    /* Packing does not pay for one tile, nor where the rows lie close together anyway. */
    int in_place = p->right.column_step == 1 && (last - first <= ROWS || (p->right.row_step <= 256 && p->right.row_step % 64));
    /* On the left, each step along the depth would be a step to another line of the cache. */
    int gathers = !p->left.rows && p->left.row_step == 1 && p->left.column_step > LINE && last_panel - first_panel > 2;
    float packed[most(PACKED, SLICE * PANEL)] __attribute__((aligned(64))), *gathered = NULL;
    if (gathers && !(gathered = scratch(odd(each * ROWS) * parts(last - first, ROWS)))) return 1;
    const Slice whole = slice_of(p, matrix, share);
    for (size k = begin; k < end; k += each) {
        Slice s = whole;
        s.depth = least(each, end - k), s.is_first = k == begin, s.is_last = k + each >= end;
        if (s.left.columns) s.left.columns += k;
        else s.left.data += k * s.left.column_step;
        if (gathers) gather_rows(&s.left, first, last, s.depth, gathered), s.is_gathered = 1;
        for (size start = first_panel; start < last_panel; start += together) {
            size stop = least(start + together, last_panel), wraps = stop == last_panel;
            size next = (wraps ? first_panel : stop) * PANEL, next_k = wraps ? k + each : k;
            const float *from = right + k * p->right.row_step;
            for (size panel = start; panel < stop; panel++) if (!in_place || padded(p->columns) - p->columns > 0 && panel == panels - 1)
                pack(&p->right, from + panel * PANEL * p->right.column_step, s.depth, p->columns - panel * PANEL,
                     panel_width(p->columns, panel), packed + (panel - start) * each * PANEL);
            Ahead ahead = ahead_of(&p->right, right + next_k * p->right.row_step + next * p->right.column_step, least(each, end - next_k),
                                   next_k < end && !in_place ? least(together * PANEL, p->columns - next) : 0, parts(last - first, ROWS) * (stop - start));
            for (size row = first; row < last; row += ROWS) {
                const float *lines[ROWS];
                UNROLLED(r, ROWS) {
                    size own = least(row + r, last - 1);
                    lines[r] = s.left.data + (s.left.rows ? s.left.rows[own] : own * s.left.row_step);
                }
                if (gathers) *lines = gathered + (row - first) / ROWS * odd(s.depth * ROWS);
                for (size panel = start; panel < stop; panel++) {
                    size column = panel * PANEL, width = panel_width(p->columns, panel);
                    int is_there = in_place && column + width <= p->columns;
                    const float *columns = is_there ? from + column : packed + (panel - start) * each * PANEL;
                    fetch_some(&ahead);
                    WITH_VECTORS(width / LANES, tile(&s, vectors, lines, columns, is_there ? p->right.row_step : width, row, last - row, column, p->columns - column))
                }
            }
        }
    }
    return free(gathered), 0;
}

/* A few rows, as in decoding or serving, or a few columns. The time goes into reading, so both are read in place, once. */

enum { UNITS = 4 };

INLINE void dot_tile(const Product *p, const float *left, const float *right, const int rows, size column, float totals[2][LANES + UNITS], size at) {
    const float *weights[UNITS];
    size depth = p->depth, step = p->left.row_step, k = 0;
    vec sums[2][UNITS] = {0};
    UNROLLED(u, UNITS) weights[u] = right + least(column + u, p->columns - 1) * p->right.column_step;
    for (; k + LANES <= depth; k += LANES) UNROLLED(u, UNITS) {
        __builtin_prefetch(weights[u] + UNITS * p->right.column_step + k);
        UNROLLED(r, rows) sums[r][u] += load_all(left + r * step + k) * load_all(weights[u] + k);
    }
    if (k < depth) UNROLLED(u, UNITS) UNROLLED(r, rows) sums[r][u] += load_some(left + r * step + k, depth - k) * load_some(weights[u] + k, depth - k);
    UNROLLED(r, rows) UNROLLED(u, UNITS) totals[r][at + u] = total_of(sums[r][u]);
}

static int dot_item(const void *shared, size item) {
    const Product *p = shared;
    size blocks = parts(p->rows, p->block), vectors = parts(p->columns, LANES), split = item % p->splits;
    size first = item / p->splits % blocks * p->block, last = least(first + p->block, p->rows), matrix = item / p->splits / blocks;
    const Slice s = slice_of(p, matrix, 0);
    const float *right = p->right.data + matrix * p->right.batch_step;
    for (size column = split * vectors / p->splits * LANES; column < (split + 1) * vectors / p->splits * LANES; column += LANES)
        for (size row = first; row < last; row += 2) {
            float totals[2][LANES + UNITS] = {0};
            const float *left = s.left.data + row * s.left.row_step;
            for (size at = 0; at < least(LANES, p->columns - column); at += UNITS)
                if (row + 1 < last) dot_tile(p, left, right, 2, column + at, totals, at);
                else dot_tile(p, left, right, 1, column + at, totals, at);
            EACH(r, least(2, last - row)) finish(&s.exit, s.output, (row + r) * s.row_step + column, column, p->columns - column, load_all(totals[r]));
        }
    return 0;
}

static int leave_item(const void *shared, size matrix) {
    const Product *p = shared;
    const Slice s = slice_of(p, matrix, 0);
    EACH(row, p->rows) for (size column = 0; column < p->columns; column += LANES) {
        vec x = load(p->left.data + (matrix * p->rows + row) * p->columns + column, p->columns - column);
        finish(&s.exit, s.output, row * s.row_step + column, column, p->columns - column, x);
    }
    return 0;
}

static void multiply_all(Call *call, Product p) {
    size area = p.batch * p.rows * p.columns, work = p.batch * (p.rows + ROWS) * padded(p.columns) * p.depth / (2 * LANES);
    size team = team_for(call, work), wanted = team > 1 ? 2 * team : 1, panels = parts(p.columns, PANEL);
    int lies_along = !p.left.rows && p.left.column_step == 1 && p.right.row_step == 1 && p.depth >= 2 * LANES && p.depth <= LONGEST;
    if (lies_along && (p.rows <= ROWS || p.columns <= UNITS)) {
        p.block = 32, p.splits = least(parts(p.columns, LANES), parts(2 * wanted, p.batch * parts(p.rows, p.block)));
        return share_out(call, dot_item, &p, p.batch * parts(p.rows, p.block) * p.splits, work);
    }
    /* Each block of rows packs the right operand for itself, and each split of the panels reads all the left one. */
    size blocks = parts(p.rows, 264);
    p.shares = parts(p.depth, LONGEST), p.splits = 1;
    if (p.batch * blocks < 2 * wanted && team > 1) {
        if (p.depth >= 4 * SLICE && p.depth > 4 * (p.rows + p.columns)) p.shares = parts(p.shares, team) * team;
        else if (p.rows >= 48 * team && p.rows > p.columns) blocks = parts(parts(team, p.batch) * blocks, team) * team;
        else p.splits = least(panels, parts(panels < 4 * wanted ? team : wanted, p.batch));
        if (p.batch * blocks * p.splits * p.shares < team) blocks = team;
    }
    p.block = parts(parts(p.rows, blocks), ROWS) * ROWS;
    size items = p.batch * p.shares * parts(p.rows, p.block) * p.splits;
    if (p.shares == 1) return share_out(call, product_item, &p, items, work);
    Product partial = p;
    float *totals = claim(call, area);
    partial.output = claim(call, p.shares * area), partial.batch_step = p.rows * p.columns, partial.row_step = p.columns, partial.exit = UNCHANGED;
    share_out(call, product_item, &partial, items, work);
    reduce(call, (Reduction){partial.output, totals, 1, p.shares, area});
    p.left.data = totals;
    share_out(call, leave_item, &p, p.batch, area);
}

/* Layers share the last of their inputs and the first of their numbers. `residual` must lie as the output does. */
enum { DATA, WEIGHT, BIAS, SCALE, SHIFT, RESIDUAL };
enum { LOW, HIGH, SLOPE };

static Exit exit_of(Call *call, size columns, const float *residual) {
    Exit exit = {NULL, NULL, residual, call->numbers[LOW], call->numbers[HIGH], call->numbers[SLOPE]};
    const float *bias = plain(call, call->in + BIAS).data, *scale = plain(call, call->in + SCALE).data, *shift = plain(call, call->in + SHIFT).data;
    if (!bias && !scale) return exit;
    float *rows = claim(call, 2 * (columns + LANES)), *scales = rows + columns + LANES;
    for (size at = 0; at < columns; at += LANES) {
        vec own = bias ? load(bias + at, columns - at) : (vec){0}, factor = scale ? load(scale + at, columns - at) : all(1);
        *(loose *)(rows + at) = scale ? own * factor + load(shift + at, columns - at) : own, *(loose *)(scales + at) = factor;
    }
    exit.shift = rows, exit.scale = scale ? scales : NULL;
    return exit;
}

static Matrices matrices_of(Call *call, const Array *given) {
    size last = given->rank - 1;
    int lies_well = given->step[last] == 1 || given->step[last - 1] == 1;
    Array x = lies_well ? *given : copied(call, given, NULL, NULL);
    return (Matrices){x.data, last > 1 ? x.step[0] : 0, x.step[last - 1], x.step[last]};
}

/* Two matrices, or two batches of them. The output may have any shape with that many elements. */
static void do_product(Call *call) {
    const Array *left = call->in, *right = call->in + 1;
    size last = left->rank - 1, rows = left->shape[last - 1], columns = right->shape[last];
    Product p = {matrices_of(call, left), matrices_of(call, right), last > 1 ? left->shape[0] : 1, rows, left->shape[last], columns,
                 output(call, 0, NULL)->data, rows * columns, columns, 0, exit_of(call, columns, plain(call, call->in + RESIDUAL).data)};
    multiply_all(call, p);
}
