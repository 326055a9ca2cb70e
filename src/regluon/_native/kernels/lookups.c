/* Kernels that follow indices. Those are kept as int32, in the plain layout. */

enum { FLOAT32, INT32, INT64 };

/* Truncated, and clipped into range. Settings: the input's type. Numbers: the largest index. */
static void do_indices(Call *call) {
    const void *from = plain(call, call->in).data;
    int32_t *to = (int32_t *)output(call, 0, NULL)->data;
    size largest = call->numbers[0], type = call->settings[0];
    EACH(i, count_of(call->out)) {
        size index;
        if (type == FLOAT32) index = ((const float *)from)[i] > 0 && ((const float *)from)[i] < 0x1p63f ? ((const float *)from)[i] : 0;
        else index = type == INT32 ? ((const int32_t *)from)[i] : ((const int64_t *)from)[i];
        to[i] = least(most(index, 0), largest);
    }
}

typedef struct { float *table, *rows; const int32_t *indices; size count, width, each; } Lookup;

static int take_item(const void *shared, size item) {
    const Lookup l = *(const Lookup *)shared;
    for (size i = item * l.each; i < least(l.count, (item + 1) * l.each); i++)
        copy_run(l.rows + i * l.width, l.table + l.indices[i] * l.width, l.width);
    return 0;
}

/* Inputs: a table, and the indices of its rows. */
static void do_take(Call *call) {
    Array table = plain(call, call->in);
    size width = count_of(&table) / table.shape[0], count = count_of(call->in + 1);
    Lookup l = {table.data, output(call, 0, NULL)->data, (int32_t *)call->in[1].data, count, width, parts(4096, width)};
    share_out(call, take_item, &l, parts(count, l.each), count * width);
}

/* An item is a range of the table's rows, so that no two write to one. */
static int put_item(const void *shared, size item) {
    const Lookup l = *(const Lookup *)shared;
    EACH(i, l.count) if (l.indices[i] >= item * l.each && l.indices[i] < (item + 1) * l.each)
        add_run(l.table + l.indices[i] * l.width, l.rows + i * l.width, l.width);
    return 0;
}

/* The gradient of `take`. */
static void do_put(Call *call) {
    Array *table = output(call, 0, NULL);
    size width = count_of(table) / table->shape[0], count = count_of(call->in + 1), each = parts(table->shape[0], call->threads);
    fill(call, table, 0);
    Lookup l = {table->data, plain(call, call->in).data, (int32_t *)call->in[1].data, count, width, each};
    share_out(call, put_item, &l, parts(table->shape[0], each), count * width);
}

/* One element of each row. Inputs: the data and the indices. */
static void do_pick(Call *call) {
    const Array *x = call->in;
    const int32_t *indices = (int32_t *)call->in[1].data;
    float *to = output(call, 0, NULL)->data;
    EACH(row, count_of(call->out)) to[row] = x->data[offset_of(x, x->rank - 1, row) + indices[row] * x->step[x->rank - 1]];
}

/* Its gradient. */
static void do_unpick(Call *call) {
    Array *y = output(call, 0, NULL);
    const float *from = plain(call, call->in).data;
    const int32_t *indices = (int32_t *)call->in[1].data;
    fill(call, y, 0);
    EACH(row, count_of(call->in)) y->data[row * y->shape[y->rank - 1] + indices[row]] = from[row];
}
