/* 3x3 convolution by Winograd's minimal filtering, F(4x4, 3x3): 36 products for 16 pixels, where the direct form has 144.

   Weights are transformed as they are needed, so they take no more memory than in the direct form.

   The transforms mix all of a tile's pixels, and the last one takes them apart again by cancellation. Where that cancels
   much, as beside a fill for missing data or on a large offset, rounding is all that is left. So each tile's results are
   weighed against the sums that they came from, and a tile that is too light is computed again in the direct form. */

/* The polynomials are evaluated at 0, +-A, +-B and infinity. These lose less precision than 1 and 2. */
#define A 0.625f
#define B 1.5f
#define AA (A * A)
#define BB (B * B)
enum { POINTS = 36, CHUNK = 128 }; /* CHUNK channels of a panel's weights stay in the cache */
#define MOST_CANCELLED 1e4f /* a ratio of squares. It keeps the error below about 4e-5 of a pixel's values */

/* Each transform is along one axis, from `in` to `out`, with their steps. */

INLINE void from_data(const vec *in, size i, vec *out, size o) {
    vec even_a = in[4 * i] - BB * in[2 * i], odd_a = in[3 * i] - BB * in[i];
    vec even_b = in[4 * i] - AA * in[2 * i], odd_b = in[3 * i] - AA * in[i];
    vec first = AA * BB * in[0] - (AA + BB) * in[2 * i] + in[4 * i], last = AA * BB * in[i] - (AA + BB) * in[3 * i] + in[5 * i];
    out[0] = first, out[o] = even_a + A * odd_a, out[2 * o] = even_a - A * odd_a;
    out[3 * o] = even_b + B * odd_b, out[4 * o] = even_b - B * odd_b, out[5 * o] = last;
}

INLINE void to_output(const vec *in, size i, vec *out, size o) {
    vec even_a = in[i] + in[2 * i], odd_a = in[i] - in[2 * i], even_b = in[3 * i] + in[4 * i], odd_b = in[3 * i] - in[4 * i];
    out[0] = in[0] + even_a + even_b, out[o] = A * odd_a + B * odd_b;
    out[2 * o] = AA * even_a + BB * even_b, out[3 * o] = AA * A * odd_a + BB * B * odd_b + in[5 * i];
}

INLINE void from_gradient(const vec *in, size i, vec *out, size o) { /* the transpose of to_output */
    vec even_a = in[0] + AA * in[2 * i], odd_a = A * in[i] + AA * A * in[3 * i];
    vec even_b = in[0] + BB * in[2 * i], odd_b = B * in[i] + BB * B * in[3 * i];
    out[0] = in[0], out[o] = even_a + odd_a, out[2 * o] = even_a - odd_a;
    out[3 * o] = even_b + odd_b, out[4 * o] = even_b - odd_b, out[5 * o] = in[3 * i];
}

#define AT(point, scale) {1 / (scale), (point) / (scale), (point) * (point) / (scale)}
static const float FROM_WEIGHT[6][3] = {
    AT(0.f, AA * BB), AT(A, 2 * AA * (AA - BB)), AT(-A, 2 * AA * (AA - BB)),
    AT(B, 2 * BB * (BB - AA)), AT(-B, 2 * BB * (BB - AA)), {0, 0, 1},
};

INLINE void from_weight(const vec in[3], vec *out, size o) {
    out[0] = FROM_WEIGHT[0][0] * in[0], out[5 * o] = in[2];
    for (int j = 1; j < 5; j += 2) {
        vec even = FROM_WEIGHT[j][0] * in[0] + FROM_WEIGHT[j][2] * in[2];
        out[j * o] = even + FROM_WEIGHT[j][1] * in[1], out[(j + 1) * o] = even - FROM_WEIGHT[j][1] * in[1];
    }
}

INLINE void to_weight(const vec *in, size i, vec *out, size o) { /* its transpose */
    vec even_a = in[i] + in[2 * i], odd_a = in[i] - in[2 * i], even_b = in[3 * i] + in[4 * i], odd_b = in[3 * i] - in[4 * i];
    out[0] = FROM_WEIGHT[0][0] * in[0] + FROM_WEIGHT[1][0] * even_a + FROM_WEIGHT[3][0] * even_b;
    out[o] = FROM_WEIGHT[1][1] * odd_a + FROM_WEIGHT[3][1] * odd_b;
    out[2 * o] = FROM_WEIGHT[1][2] * even_a + FROM_WEIGHT[3][2] * even_b + in[5 * i];
}

typedef struct { size image, y, x; } Tile; /* its first pixel in the output */

INLINE size tile_count(const Job *job) { return job->batch * parts(job->rows, 4) * parts(job->columns, 4); }

INLINE Tile tile_at(const Job *job, size number) {
    size across = parts(job->columns, 4), down = parts(job->rows, 4);
    return (Tile){number / across / down, number / across % down * 4, number % across * 4};
}

/* Into [point][tile][channel]. */
static void transform_data(const Job *job, size first, size count, float *to, size tile_step, size point_step) {
    size channels = job->layer.channels;
    EACH(t, count) {
        Tile tile = tile_at(job, first + t);
        size top = tile.y - job->layer.pad[0], left = tile.x - job->layer.pad[1];
        const float *corner = job->data + ((tile.image * job->height + top) * job->width + left) * channels;
        int inner = top >= 0 && left >= 0 && top + 6 <= job->height && left + 6 <= job->width;
        for (size c = 0; c < channels; c += LANES) {
            vec line[6], half[6][6];
            EACH(y, 6) {
                const float *from = corner + y * job->width * channels + c;
                UNROLLED(x, 4) __builtin_prefetch(from + (x + 6) * channels); /* for the next tile */
                if (inner && c + LANES <= channels) UNROLLED(x, 6) line[x] = load_all(from + x * channels);
                else UNROLLED(x, 6) {
                    int within = top + y >= 0 && top + y < job->height && left + x >= 0 && left + x < job->width;
                    line[x] = within ? load(from + x * channels, channels - c) : (vec){0};
                }
                from_data(line, 1, half[y], 1);
            }
            EACH(x, 6) from_data(&half[0][x], 6, (vec *)(to + x * point_step + t * tile_step + c), 6 * point_step / LANES);
        }
    }
}

/* to[row] (+)= the product of `count` rows and the columns. Rows are `apart`, and their elements `step`, from each other. */
INLINE void product(const int vectors, const float *from, size count, size apart, size step, const float *columns,
                    size depth, vec *to, int add, const float *ahead) {
    for (size first = 0; first < count; first += ROWS, to += ROWS * vectors, ahead += 16 * depth) {
        vec sums[ROWS][VECTORS];
        const float *rows[ROWS];
        UNROLLED(r, ROWS) rows[r] = from + least(first + r, count - 1) * apart;
        UNROLLED(r, ROWS) UNROLLED(v, vectors) sums[r][v] = add ? to[r * vectors + v] : (vec){0};
        multiply(sums, vectors, rows, step, columns, depth, ahead);
        UNROLLED(r, ROWS) UNROLLED(v, vectors) to[r * vectors + v] = sums[r][v];
    }
}

INLINE vec squares(const vec *in, size i) {
    vec total = {0};
    UNROLLED(at, 6) total += in[at * i] * in[at * i];
    return total;
}

/* Squares, summed over the filters: of what goes into the last transform, and of each result that comes out. */
typedef struct { vec sums, results[16]; } Weighing;

/* False too if anything is not finite, which the transforms would spread over the whole tile. */
INLINE int is_precise(const Weighing *weighing, size rows, size columns) {
    float least_allowed = total_of(weighing->sums) / MOST_CANCELLED;
    int precise = least_allowed - least_allowed == 0;
    EACH(y, rows) EACH(x, columns) precise &= total_of(weighing->results[4 * y + x]) >= least_allowed;
    return precise;
}

INLINE void winograd_panel(const Job *job, const int vectors, size panel, size first, size count, const float *data,
                           size tile_step, size point_step, vec *weights, vec *sums, Weighing *weighings) {
    size channels = job->layer.channels, sum_step = (job->plan.block * vectors) | 1;
    const vec *packed = (const vec *)(job->weight + panel * PANEL * 9 * channels);
    for (size start = 0; start < channels; start += CHUNK) {
        size depth = least(CHUNK, channels - start), weight_step = (depth * vectors) | 1;
        EACH(i, 6) {
            EACH(at, depth * vectors) {
                vec line[3] = {0};
                UNROLLED(y, 3) UNROLLED(x, 3) line[x] += FROM_WEIGHT[i][y] * packed[((y * 3 + x) * channels + start) * vectors + at];
                from_weight(line, weights + at, weight_step);
            }
            EACH(j, 6) {
                size point = i * 6 + j, next = start + CHUNK < channels ? start + CHUNK : 9 * channels;
                const vec *ahead = packed + (point / 4 * channels + next) * vectors + point % 4 * depth * vectors / 4;
                product(vectors, data + point * point_step + start, count, tile_step, 1, (float *)(weights + j * weight_step),
                        depth, sums + point * sum_step, start > 0, (const float *)ahead);
            }
        }
    }
    const Exit to = exit_of(job);
    EACH(t, count) {
        Tile tile = tile_at(job, first + t);
        size rows = least(4, job->rows - tile.y), columns = least(4, job->columns - tile.x);
        EACH(v, vectors) {
            vec half[4][6], line[4], bias = bias_of(&to, panel * PANEL + v * LANES);
            EACH(x, 6) {
                const vec *column = sums + x * sum_step + t * vectors + v;
                weighings[t].sums += squares(column, 6 * sum_step);
                to_output(column, 6 * sum_step, &half[0][x], 6);
            }
            EACH(y, rows) {
                to_output(half[y], 1, line, 1);
                UNROLLED(x, 4) weighings[t].results[4 * y + x] += line[x] * line[x];
                size pixel = (tile.image * job->rows + tile.y + y) * job->columns + tile.x;
                UNROLLED(x, 4) __builtin_prefetch(to.output + (pixel + x + 4) * to.filters + panel * PANEL + v * LANES, 1);
                UNROLLED(x, 4) if (x < columns) finish(&to, pixel + x, panel * PANEL + v * LANES, line[x] + bias);
            }
        }
    }
}

/* It fails if most of its tiles are imprecise, for then the direct form is quicker on the whole image. */
static int winograd_item(const void *shared, size item) {
    const Job job = *(const Job *)shared;
    size first = item / job.plan.splits * job.plan.block, count = least(job.plan.block, tile_count(&job) - first);
    size tile_step = odd(padded(job.layer.channels)), point_step = odd(count * tile_step);
    size weight_room = 6 * (least(CHUNK, job.layer.channels) * PANEL + LANES);
    size sum_room = POINTS * (job.plan.block * PANEL + LANES);
    float *data = scratch(POINTS * point_step + weight_room + sum_room + count * sizeof(Weighing) / 4);
    if (!data) return 1;
    vec *weights = (vec *)(data + POINTS * point_step), *sums = weights + weight_room / LANES;
    Weighing *weighings = memset(sums + sum_room / LANES, 0, count * sizeof(Weighing));
    transform_data(&job, first, count, data, tile_step, point_step);
    EACH_PANEL(job.plan, item, job.layer.filters)
        WITH_VECTORS(panel_width(job.layer.filters, panel) / LANES,
                     winograd_panel(&job, vectors, panel, first, count, data, tile_step, point_step, weights, sums, weighings))
    Tile again[count];
    size imprecise = 0;
    EACH(t, count) {
        Tile tile = tile_at(&job, first + t);
        if (!is_precise(weighings + t, least(4, job.rows - tile.y), least(4, job.columns - tile.x))) again[imprecise++] = tile;
    }
    int failed = 4 * imprecise > 3 * count && imprecise > ROWS;
    for (const Tile *tile = again; tile < again + imprecise && !failed; tile++) EACH(y, least(4, job.rows - tile->y)) {
        size pixel = (tile->image * job.rows + tile->y + y) * job.columns + tile->x;
        failed |= direct_pixels(job, item, pixel, pixel + least(4, job.columns - tile->x));
    }
    return free(data), failed;
}

/* In multiplications per pair of channels. The weights' transform is as much as four more tiles. */
static int winograd_pays(const Job *job) {
    size tiles = parts(tile_count(job), ROWS) * ROWS + 4;
    return 3 * POINTS * tiles < 2 * 9 * job->batch * job->rows * job->columns;
}

enum { DIRECT, WINOGRAD, DEPTHWISE, MAX_POOLING };

/* Nonzero if memory ran out. With WINOGRAD the output must not be the residual, which a second try would need. */
int convolve(const Layer *layer, size kind, const float *data, const float *weight, const float *bias, const float *residual,
             float *output, size batch, size height, size width, size rows, size columns, size threads) {
    Job job = {*layer, data, weight, bias, residual, output, batch, height, width, rows, columns};
    if (kind >= DEPTHWISE) return run(kind == DEPTHWISE ? depthwise_item : pooling_item, &job, batch * rows, threads);
    if (kind == WINOGRAD && winograd_pays(&job)) {
        job.plan = plan(tile_count(&job), layer->channels > 64 ? 96 : 48, layer->filters, threads);
        if (!run(winograd_item, &job, job.plan.items, threads)) return 0;
    }
    return direct(&job, threads);
}

/* The weights' gradient: at each point, the transformed data times the transformed gradient, summed over the tiles.
   Here job.residual is the output's gradient, and job.output holds a packed sum for each share of the tiles. */

enum { GRADIENT_TILES = 64, GRADIENT_CHANNELS = 2 * ROWS };

INLINE int gradient_panel(const Job *job, const int vectors, size panel, size first, size count, const float *data,
                          size tile_step, size point_step, vec *grads, vec *total, int add) {
    size channels = job->layer.channels, filters = job->layer.filters, grad_step = (count * vectors) | 1;
    EACH(t, count) {
        Tile tile = tile_at(job, first + t);
        EACH(v, vectors) {
            vec line[4], half[4][6];
            size filter = panel * PANEL + v * LANES;
            EACH(y, 4) {
                const float *from = job->residual + ((tile.image * job->rows + tile.y + y) * job->columns + tile.x) * filters + filter;
                UNROLLED(x, 4) line[x] = tile.y + y < job->rows && tile.x + x < job->columns ? load(from + x * filters, filters - filter) : (vec){0};
                from_gradient(line, 1, half[y], 1);
            }
            EACH(x, 6) from_gradient(&half[0][x], 6, grads + x * grad_step + t * vectors + v, 6 * grad_step);
        }
    }
    vec *sums = grads + POINTS * grad_step;
    Weighing weighing = {0};
    size sum_step = (GRADIENT_CHANNELS * vectors) | 1;
    for (size start = 0; start < channels; start += GRADIENT_CHANNELS) {
        size some = least(GRADIENT_CHANNELS, channels - start);
        EACH(point, POINTS) product(vectors, data + point * point_step + start, some, 1, tile_step, (float *)(grads + point * grad_step),
                                    count, sums + point * sum_step, 0, (float *)(grads + (point + 1) * grad_step));
        EACH(at, some * vectors) {
            vec half[3][6], line[3];
            EACH(x, 6) {
                weighing.sums += squares(sums + x * sum_step + at, 6 * sum_step);
                to_weight(sums + x * sum_step + at, 6 * sum_step, &half[0][x], 6);
            }
            EACH(y, 3) {
                to_weight(half[y], 1, line, 1);
                UNROLLED(x, 3) weighing.results[4 * y + x] += line[x] * line[x];
                vec *to = total + (y * 3 * channels + start) * vectors + at;
                UNROLLED(x, 3) to[x * channels * vectors] = line[x] + (add ? to[x * channels * vectors] : (vec){0});
            }
        }
    }
    return !is_precise(&weighing, 3, 3);
}

static int gradient_item(const void *shared, size item) {
    const Job job = *(const Job *)shared;
    size share = item / job.plan.splits, channels = job.layer.channels;
    size begin = share * job.plan.block, end = least(begin + job.plan.block, tile_count(&job));
    size each = parts(end - begin, parts(end - begin, GRADIENT_TILES));
    size tile_step = odd(padded(channels)), point_step = odd(each * tile_step);
    float *data = scratch(POINTS * (point_step + (each + GRADIENT_CHANNELS) * PANEL + 2 * LANES));
    if (!data) return 1;
    int failed = 0;
    for (size first = begin; first < end; first += each) {
        size count = least(each, end - first);
        transform_data(&job, first, count, data, tile_step, point_step);
        EACH_PANEL(job.plan, item, job.layer.filters) {
            vec *total = (vec *)(job.output + (share * padded(job.layer.filters) + panel * PANEL) * 9 * channels);
            WITH_VECTORS(panel_width(job.layer.filters, panel) / LANES,
                         failed |= gradient_panel(&job, vectors, panel, first, count, data, tile_step, point_step,
                                                  (vec *)(data + POINTS * point_step), total, first > begin))
        }
    }
    return free(data), failed;
}

typedef struct { float *packed, *weight; size filters, channels, shares; } Unpacking;

static int unpack_panel(const void *shared, size panel) {
    const Unpacking p = *(const Unpacking *)shared;
    size width = panel_width(p.filters, panel), real = least(width, p.filters - panel * PANEL), each = 9 * p.channels;
    vec *packed = (vec *)(p.packed + panel * PANEL * each), rows[LANES], columns[LANES];
    for (size share = 1; share < p.shares; share++)
        EACH(at, width * each / LANES) packed[at] += packed[share * padded(p.filters) * each / LANES + at];
    for (size first = 0; first < real; first += LANES)
        for (size start = 0; start < each; start += LANES) {
            size count = least(LANES, each - start);
            EACH(i, count) rows[i] = packed[(((start + i) % 9 * p.channels + (start + i) / 9) * width + first) / LANES];
            columns_of((float *)rows, LANES, count, LANES, columns);
            EACH(f, least(LANES, real - first)) store(p.weight + (panel * PANEL + first + f) * each + start, count, columns[f]);
        }
    return 0;
}

/* Nonzero if the caller must compute it in another way. */
int weight_gradient(const Layer *layer, const float *data, const float *grad, float *result, size batch, size height,
                    size width, size rows, size columns, size threads) {
    Job job = {*layer, data, NULL, NULL, grad, NULL, batch, height, width, rows, columns};
    if (!winograd_pays(&job)) return 1;
    job.plan.splits = parts(layer->filters, PANEL) >= 2 * threads ? threads : 1;
    job.plan.block = parts(tile_count(&job), threads / job.plan.splits);
    Unpacking p = {NULL, result, layer->filters, layer->channels, parts(tile_count(&job), job.plan.block)};
    if (!(p.packed = job.output = scratch(p.shares * padded(p.filters) * 9 * p.channels))) return 1;
    int failed = run(gradient_item, &job, p.shares * job.plan.splits, threads) || run(unpack_panel, &p, parts(p.filters, PANEL), threads);
    return free(job.output), failed;
}
