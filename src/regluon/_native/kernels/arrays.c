/* Arrays with any strides, the memory behind them, and the kernels that only look at them anew or copy them. */

enum { RANK = 6 }; /* mirrored in shapes.py */
typedef struct Block { size users; struct Block *next; } Block;
typedef struct { float *data; Block *block; size rank, shape[RANK], step[RANK]; } Array; /* the caller's memory has no block */

/* One instruction. Its outputs come with their shapes; one that has a home ends up there, in the plain layout. */
typedef struct {
    const Array *in; /* an optional one that is absent has no data */
    Array *out;
    float *const *homes;
    size inputs, outputs;
    const int32_t *settings;
    const double *numbers;
    size threads;
    Block *blocks; /* all that it has allocated. What no output keeps is freed after it */
    jmp_buf *escape;
} Call;

static void *claim(Call *call, size floats) {
    Block *block = malloc(4 * floats + 128);
    if (!block) longjmp(*call->escape, 1);
    *block = (Block){1, call->blocks};
    call->blocks = block;
    uintptr_t data = ((uintptr_t)block + 80) & -64;
    if (floats >= 8 << 20) madvise((void *)((data + 4095) & -4096), 4 * floats - 4096, MADV_HUGEPAGE); /* fresh pages */
    return (void *)data;
}

static void release(Block *block) {
    if (block && !__atomic_sub_fetch(&block->users, 1, __ATOMIC_ACQ_REL)) free(block);
}

static void retain(Block *block) {
    if (block) __atomic_add_fetch(&block->users, 1, __ATOMIC_RELAXED);
}

/* Waking the other threads takes about as long as one of them needs for this many elements. */
INLINE size team_for(const Call *call, size elements) { return elements < 16384 ? 1 : call->threads; }

static void share_out(Call *call, Task task, const void *job, size items, size elements) {
    if (run_items(task, job, items, team_for(call, elements))) longjmp(*call->escape, 1);
}

static size count_of(const Array *x) {
    size count = 1;
    EACH(axis, x->rank) count *= x->shape[axis];
    return count;
}

static int is_plain(const Array *x) {
    for (size axis = x->rank - 1, step = 1; axis >= 0; step *= x->shape[axis--])
        if (x->shape[axis] > 1 && x->step[axis] != step) return 0;
    return 1;
}

/* The axes from the outermost to the innermost, as they lie in `model`; without one, in the plain order. */
static void order_of(const Array *model, size rank, size *order) {
    EACH(axis, rank) {
        size at = axis;
        for (; model && at && model->step[order[at - 1]] < model->step[axis]; at--) order[at] = order[at - 1];
        order[at] = axis;
    }
}

static Array permuted(const Array *x, const size *order) {
    Array y = *x;
    EACH(axis, x->rank) y.shape[axis] = x->shape[order[axis]], y.step[axis] = x->step[order[axis]];
    return y;
}

static int is_repeated(const Array *x) {
    EACH(axis, x->rank) if (!x->step[axis] && x->shape[axis] > 1) return 1;
    return 0;
}

/* Gives `x` memory, with its axes in the order of `model`'s. It takes `home` if that makes it plain. */
static Array *place(Call *call, Array *x, const Array *model, float *home) {
    size order[RANK], step = 1;
    order_of(model && !is_plain(model) && !is_repeated(model) ? model : NULL, x->rank, order);
    for (size at = x->rank - 1; at >= 0; at--) x->step[order[at]] = step, step *= x->shape[order[at]];
    if (home && is_plain(x)) x->data = home, x->block = NULL;
    else x->data = claim(call, step), x->block = call->blocks;
    return x;
}

static Array *output(Call *call, size number, const Array *model) { return place(call, call->out + number, model, call->homes[number]); }

static Array broadcast(const Array *x, const Array *like) {
    Array y = *like;
    y.data = x->data, y.block = x->block;
    EACH(axis, like->rank) {
        size own = axis - (like->rank - x->rank);
        y.step[axis] = own >= 0 && x->shape[own] == like->shape[axis] ? x->step[own] : 0;
    }
    return y;
}

/* Drops the axes of size 1, and joins neighbours that lie evenly in each of `count` arrays of one shape. Two axes stay. */
static void simplify(Array *arrays, size count) {
    size rank = 0;
    EACH(axis, arrays->rank) {
        size length = arrays->shape[axis];
        if (length == 1) continue;
        int joins = rank > 0;
        EACH(i, count) joins = joins && arrays[i].step[rank - 1] == arrays[i].step[axis] * length;
        rank += !joins;
        EACH(i, count) arrays[i].shape[rank - 1] = joins ? arrays[i].shape[rank - 1] * length : length, arrays[i].step[rank - 1] = arrays[i].step[axis];
    }
    EACH(i, count) {
        Array *x = arrays + i;
        if (rank < 2) x->shape[1] = rank ? x->shape[0] : 1, x->step[1] = rank ? x->step[0] : 1, x->shape[0] = 1, x->step[0] = 0;
        x->rank = most(rank, 2);
    }
}

/* Where an element lies, by its number among the first `rank` axes. */
static size offset_of(const Array *x, size rank, size number) {
    size offset = 0;
    for (size axis = rank - 1; axis > 0; number /= x->shape[axis--]) offset += number % x->shape[axis] * x->step[axis];
    return rank ? offset + number * x->step[0] : 0;
}

/* Copying. An item is a patch of the last two axes. */

typedef struct { Array pair[2]; size adds, down, across; } Transfer;

static int transfer_item(const void *shared, size item) {
    const Transfer *t = shared;
    const Array *target = t->pair, *source = t->pair + 1;
    size last = target->rank - 1, rows = target->shape[last - 1], columns = target->shape[last];
    size patches = parts(columns, t->across), bands = parts(rows, t->down), outer = item / patches / bands;
    size row = item / patches % bands * t->down, column = item % patches * t->across;
    size to_row = target->step[last - 1], to_column = target->step[last], from_row = source->step[last - 1], from_column = source->step[last];
    float *to = target->data + offset_of(target, last - 1, outer) + row * to_row + column * to_column;
    const float *from = source->data + offset_of(source, last - 1, outer) + row * from_row + column * from_column;
    rows = least(t->down, rows - row), columns = least(t->across, columns - column);
    if (to_column == 1 && from_column > 1 && from_row == 1 && !t->adds && least(rows, columns) > 3)
        return transpose(to, to_row, columns, from, from_column, columns, rows), 0;
    for (; rows--; to += to_row, from += from_row) {
        if (to_column == 1 && from_column == 1) t->adds ? add_run(to, from, columns) : copy_run(to, from, columns);
        else if (t->adds) EACH(i, columns) to[i * to_column] += from[i * from_column];
        else if (to_column == 1 && !from_column) fill_run(to, *from, columns);
        else EACH(i, columns) to[i * to_column] = from[i * from_column];
    }
    return 0;
}

static void swap_axes(Transfer *t, size a, size b) {
    size order[RANK];
    order_of(NULL, t->pair->rank, order);
    order[a] = b, order[b] = a;
    EACH(i, 2) t->pair[i] = permuted(t->pair + i, order);
}

static void transfer(Call *call, const Array *to, const Array *from, int adds) {
    size order[RANK];
    order_of(to, to->rank, order);
    Array source = broadcast(from, to);
    Transfer t = {{permuted(to, order), permuted(&source, order)}, adds};
    simplify(t.pair, 2);
    size last = t.pair->rank - 1, turns = t.pair[1].step[last] > 1, count = count_of(to);
    EACH(axis, last - 1) if (turns && t.pair[1].step[axis] == 1) swap_axes(&t, axis, last - 1);
    if (t.pair->shape[last] < 4 && t.pair->shape[last - 1] > 8) swap_axes(&t, last - 1, last), turns = 1; /* such as RGB */
    size rows = t.pair->shape[last - 1], columns = t.pair->shape[last];
    t.across = least(columns, turns ? most(64, padded(4096 / rows)) : 8192), t.down = padded(most(1, 4096 / t.across));
    if (!turns) t.down = most(1, 8192 / t.across);
    share_out(call, transfer_item, &t, count / (rows * columns) * parts(rows, t.down) * parts(columns, t.across), count);
}

static void fill(Call *call, const Array *to, float value) { transfer(call, to, &(Array){&value}, 0); }

static Array copied(Call *call, const Array *x, const Array *model, float *home) {
    Array y = *x;
    transfer(call, place(call, &y, model, home), x, 0);
    return y;
}

static Array plain(Call *call, const Array *x) { return !x->data || is_plain(x) ? *x : copied(call, x, NULL, NULL); }

static Array flat(float *data, size count) { return (Array){data, NULL, 1, {count}, {1}}; }

/* The kernels. */

static void do_input(Call *call) { output(call, 0, NULL); }
static void do_copy(Call *call) { transfer(call, output(call, 0, call->in), call->in, 0); }
static void do_fill(Call *call) { fill(call, output(call, 0, NULL), call->numbers[0]); }
static void do_broadcast(Call *call) { *call->out = broadcast(call->in, call->out); }

/* Settings: the axes. */
static void do_permute(Call *call) {
    size order[RANK];
    EACH(axis, call->in->rank) order[axis] = call->settings[axis];
    *call->out = permuted(call->in, order);
}

/* Whether `y`'s shape can be a view of `x`. Each of its axes must lie within one of x's even runs. */
static int view_as(Array *y, Array x) {
    simplify(&x, 1);
    size own = x.rank - 1, left = x.shape[own], step = x.step[own];
    for (size axis = y->rank - 1; axis >= 0; axis--) {
        if (left == 1 && y->shape[axis] > 1) own--, left = x.shape[own], step = x.step[own];
        if (left % y->shape[axis]) return 0;
        y->step[axis] = step, left /= y->shape[axis], step *= y->shape[axis];
    }
    return y->data = x.data, y->block = x.block, 1;
}

static void do_reshape(Call *call) {
    if (!view_as(call->out, *call->in)) view_as(call->out, copied(call, call->in, NULL, call->homes[0]));
}

/* The part of `whole` that has `like`'s shape. `bounds` has the start on each axis, and then the step on each. */
static Array part_of(const Array *whole, const Array *like, const double *bounds) {
    Array part = *whole;
    EACH(axis, whole->rank) {
        part.data += (size)bounds[axis] * whole->step[axis];
        part.shape[axis] = like->shape[axis], part.step[axis] *= (size)bounds[whole->rank + axis];
    }
    return part;
}

static void do_slice(Call *call) { *call->out = part_of(call->in, call->out, call->numbers); }

/* Settings: the axis. */
static void do_join(Call *call) {
    size axis = call->settings[0];
    const Array *largest = call->in;
    EACH(i, call->inputs) if (call->in[i].shape[axis] > largest->shape[axis]) largest = call->in + i;
    Array part = *output(call, 0, largest);
    EACH(i, call->inputs) {
        part.shape[axis] = call->in[i].shape[axis];
        transfer(call, &part, call->in + i, 0);
        part.data += part.shape[axis] * part.step[axis];
    }
}

/* Zeros, with each input added to a part. Numbers: the bounds of each. */
static void do_scatter(Call *call) {
    Array *whole = output(call, 0, call->in);
    fill(call, whole, 0);
    EACH(i, call->inputs) {
        Array part = part_of(whole, call->in + i, call->numbers + 2 * whole->rank * i);
        transfer(call, &part, call->in + i, 1);
    }
}
