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
enum { FEWEST_CHANNELS = 16 };     /* with fewer, the transforms cost more than they save */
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

typedef struct {
    Images data, output; /* for the weights' gradient, the second is the output's gradient */
    size pad[2];
    Matrices weight; /* [channel and tap][filter] */
    size is_reversed; /* the taps, as for the data's gradient */
    Exit exit;
    size block, splits; /* an item is a block of tiles and a split of the panels */
    char *imprecise;    /* for each tile */
    float *totals;      /* the weights' gradient: [share][channel and tap][padded filter] */
} Winograd;

typedef struct { size image, y, x; } Tile; /* its first pixel in the output */

INLINE size tile_count(const Images *output) { return output->batch * parts(output->height, 4) * parts(output->width, 4); }

INLINE Tile tile_at(const Images *output, size number) {
    size across = parts(output->width, 4), down = parts(output->height, 4);
    return (Tile){number / across / down, number / across % down * 4, number % across * 4};
}

#define EACH_PANEL(job, item)                                                                                     \
    for (size split = (item) % (job).splits, panels = parts((job).output.channels, PANEL), panel = split * panels / (job).splits; \
         panel < (split + 1) * panels / (job).splits; panel++)

/* Into [point][tile][channel]. */
static void transform_data(const Winograd *job, size first, size count, float *to, size tile_step, size point_step) {
    size channels = job->data.channels, height = job->data.height, width = job->data.width;
    EACH(t, count) {
        Tile tile = tile_at(&job->output, first + t);
        size top = tile.y - job->pad[0], left = tile.x - job->pad[1];
        const float *corner = job->data.data + ((tile.image * height + top) * width + left) * channels;
        int inner = top >= 0 && left >= 0 && top + 6 <= height && left + 6 <= width;
        for (size c = 0; c < channels; c += LANES) {
            vec line[6], half[6][6];
            EACH(y, 6) {
                const float *from = corner + y * width * channels + c;
                UNROLLED(x, 4) __builtin_prefetch(from + (x + 6) * channels); /* for the next tile */
                if (inner && c + LANES <= channels) UNROLLED(x, 6) line[x] = load_all(from + x * channels);
                else UNROLLED(x, 6) {
                    int within = top + y >= 0 && top + y < height && left + x >= 0 && left + x < width;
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
                    size depth, vec *to, int add, Ahead *ahead) {
    for (size first = 0; first < count; first += ROWS, to += ROWS * vectors) {
        if (ahead) fetch_some(ahead);
        vec sums[ROWS][VECTORS];
        const float *rows[ROWS];
        UNROLLED(r, ROWS) rows[r] = from + least(first + r, count - 1) * apart;
        UNROLLED(r, ROWS) UNROLLED(v, vectors) sums[r][v] = add ? to[r * vectors + v] : (vec){0};
        multiply(sums, vectors, rows, step, NULL, columns, vectors * LANES, depth);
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

INLINE void winograd_panel(const Winograd *job, const int vectors, size panel, size first, size count, const float *data,
                           size tile_step, size point_step, vec *packed, vec *weights, vec *sums, Weighing *weighings) {
    size channels = job->data.channels, filters = job->output.channels, sum_step = (job->block * vectors) | 1;
    const Matrices *weight = &job->weight;
    const float *own = weight->data + panel * PANEL * weight->column_step;
    size first_tap = job->is_reversed ? 8 * vectors : 0, tap_step = job->is_reversed ? -vectors : vectors;
    for (size start = 0; start < channels; start += CHUNK) {
        size depth = least(CHUNK, channels - start), weight_step = (depth * vectors) | 1, wraps = start + CHUNK >= channels;
        pack(weight, own + 9 * start * weight->row_step, 9 * depth, filters - panel * PANEL, vectors * LANES, (float *)packed);
        Ahead ahead = ahead_of(weight, wraps ? own + PANEL * weight->column_step : own + 9 * (start + CHUNK) * weight->row_step,
                               9 * least(CHUNK, channels), least(PANEL, filters - (panel + wraps) * PANEL), POINTS * parts(count, ROWS));
        EACH(i, 6) {
            EACH(c, depth) UNROLLED(v, vectors) {
                vec line[3] = {0};
                const vec *taps = packed + 9 * c * vectors + first_tap + v;
                UNROLLED(y, 3) UNROLLED(x, 3) line[x] += FROM_WEIGHT[i][y] * taps[(y * 3 + x) * tap_step];
                from_weight(line, weights + c * vectors + v, weight_step);
            }
            EACH(j, 6) product(vectors, data + (i * 6 + j) * point_step + start, count, tile_step, 1, (float *)(weights + j * weight_step),
                               depth, sums + (i * 6 + j) * sum_step, start > 0, &ahead);
        }
    }
    const Exit exit = job->exit;
    const Images to = job->output;
    EACH(t, count) {
        Tile tile = tile_at(&job->output, first + t);
        size rows = least(4, to.height - tile.y), columns = least(4, to.width - tile.x);
        EACH(v, vectors) {
            vec half[4][6], line[4];
            size filter = panel * PANEL + v * LANES;
            EACH(x, 6) {
                const vec *column = sums + x * sum_step + t * vectors + v;
                weighings[t].sums += squares(column, 6 * sum_step);
                to_output(column, 6 * sum_step, &half[0][x], 6);
            }
            EACH(y, rows) {
                to_output(half[y], 1, line, 1);
                UNROLLED(x, 4) weighings[t].results[4 * y + x] += line[x] * line[x];
                size at = ((tile.image * to.height + tile.y + y) * to.width + tile.x) * filters + filter;
                UNROLLED(x, 4) __builtin_prefetch(to.data + at + (x + 4) * filters, 1);
                UNROLLED(x, 4) if (x < columns) finish(&exit, to.data, at + x * filters, filter, filters - filter, line[x]);
            }
        }
    }
}

static int winograd_item(const void *shared, size item) {
    const Winograd job = *(const Winograd *)shared;
    size first = item / job.splits * job.block, count = least(job.block, tile_count(&job.output) - first);
    size tile_step = odd(job.data.channels), point_step = odd(count * tile_step), chunk = least(CHUNK, job.data.channels) * PANEL;
    size weight_room = 6 * (chunk + LANES), sum_room = POINTS * (job.block * PANEL + LANES);
    float *data = scratch(POINTS * point_step + 9 * chunk + weight_room + sum_room + count * sizeof(Weighing) / 4);
    if (!data) return 1;
    vec *packed = (vec *)(data + POINTS * point_step), *weights = packed + 9 * chunk / LANES, *sums = weights + weight_room / LANES;
    Weighing *weighings = memset(sums + sum_room / LANES, 0, count * sizeof(Weighing));
    transform_data(&job, first, count, data, tile_step, point_step);
    EACH_PANEL(job, item)
        WITH_VECTORS(panel_width(job.output.channels, panel) / LANES,
                     winograd_panel(&job, vectors, panel, first, count, data, tile_step, point_step, packed, weights, sums, weighings))
    EACH(t, count) {
        Tile tile = tile_at(&job.output, first + t);
        if (!is_precise(weighings + t, least(4, job.output.height - tile.y), least(4, job.output.width - tile.x)))
            __atomic_store_n(job.imprecise + first + t, 1, __ATOMIC_RELAXED);
    }
    return free(data), 0;
}

/* In multiplications per pair of channels. The weights' transform is as much as four more tiles. */
static int winograd_pays(const Window *w, const Images *output, size channels) {
    size tiles = parts(tile_count(output), ROWS) * ROWS + 4;
    int suits = w->kernel[0] == 3 && w->kernel[1] == 3 && w->stride[0] * w->stride[1] * w->dilate[0] * w->dilate[1] * w->groups == 1;
    return suits && least(channels, output->channels) >= FEWEST_CHANNELS && 3 * POINTS * tiles < 2 * 9 * pixels_of(output);
}

/* Returns the pixels that must be computed again in the direct form, and how many there are. */
static size *winograd(Call *call, Winograd job, size *count) {
    size tiles = tile_count(&job.output), team = call->threads, blocks = parts(tiles, job.data.channels > 64 ? 96 : 48);
    job.splits = blocks % team && blocks < 4 * team && parts(job.output.channels, PANEL) >= 2 * team ? team : 1;
    job.block = parts(parts(tiles, job.splits > 1 ? blocks : parts(blocks, team) * team), ROWS) * ROWS;
    job.imprecise = memset(claim(call, parts(tiles, 4)), 0, tiles);
    share_out(call, winograd_item, &job, parts(tiles, job.block) * job.splits, 16 * tiles * job.data.channels * job.output.channels);
    size again = 0;
    EACH(t, tiles) again += job.imprecise[t];
    size *pixels = claim(call, 2 * 16 * again);
    *count = 0;
    EACH(t, tiles) if (job.imprecise[t]) {
        Tile tile = tile_at(&job.output, t);
        EACH(y, least(4, job.output.height - tile.y)) EACH(x, least(4, job.output.width - tile.x))
            pixels[(*count)++] = (tile.image * job.output.height + tile.y + y) * job.output.width + tile.x + x;
    }
    return pixels;
}

/* The weights' gradient: at each point, the transformed data times the transformed gradient, summed over the tiles. */

enum { GRADIENT_TILES = 64, GRADIENT_CHANNELS = 2 * ROWS };

INLINE int gradient_panel(const Winograd *job, const int vectors, size panel, size first, size count, const float *data,
                          size tile_step, size point_step, vec *grads, vec *total, int add) {
    size channels = job->data.channels, filters = job->output.channels, grad_step = (count * vectors) | 1;
    size rows = job->output.height, columns = job->output.width, room = parts(filters, LANES);
    EACH(t, count) {
        Tile tile = tile_at(&job->output, first + t);
        EACH(v, vectors) {
            vec line[4], half[4][6];
            size filter = panel * PANEL + v * LANES;
            EACH(y, 4) {
                const float *from = job->output.data + ((tile.image * rows + tile.y + y) * columns + tile.x) * filters + filter;
                UNROLLED(x, 4) line[x] = tile.y + y < rows && tile.x + x < columns ? load(from + x * filters, filters - filter) : (vec){0};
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
                                    count, sums + point * sum_step, 0, NULL);
        EACH(at, some * vectors) {
            vec half[3][6], line[3];
            EACH(x, 6) {
                weighing.sums += squares(sums + x * sum_step + at, 6 * sum_step);
                to_weight(sums + x * sum_step + at, 6 * sum_step, &half[0][x], 6);
            }
            EACH(y, 3) {
                to_weight(half[y], 1, line, 1);
                UNROLLED(x, 3) weighing.results[4 * y + x] += line[x] * line[x];
                vec *to = total + (((start + at / vectors) * 9 + y * 3) * room + at % vectors);
                UNROLLED(x, 3) to[x * room] = line[x] + (add ? to[x * room] : (vec){0});
            }
        }
    }
    return !is_precise(&weighing, 3, 3);
}

static int gradient_item(const void *shared, size item) {
    const Winograd job = *(const Winograd *)shared;
    size share = item / job.splits, channels = job.data.channels, filters = job.output.channels;
    size begin = share * job.block, end = least(begin + job.block, tile_count(&job.output));
    size each = parts(end - begin, parts(end - begin, GRADIENT_TILES));
    size tile_step = odd(channels), point_step = odd(each * tile_step);
    float *data = scratch(POINTS * (point_step + (each + GRADIENT_CHANNELS) * PANEL + 2 * LANES));
    if (!data) return 1;
    int imprecise = 0;
    for (size first = begin; first < end; first += each) {
        size count = least(each, end - first);
        transform_data(&job, first, count, data, tile_step, point_step);
        EACH_PANEL(job, item) {
            vec *total = (vec *)(job.totals + share * 9 * channels * padded(filters) + panel * PANEL);
            WITH_VECTORS(panel_width(filters, panel) / LANES,
                         imprecise |= gradient_panel(&job, vectors, panel, first, count, data, tile_step, point_step,
                                                     (vec *)(data + POINTS * point_step), total, first > begin))
        }
    }
    if (imprecise) __atomic_store_n(job.imprecise, 1, __ATOMIC_RELAXED);
    return free(data), 0;
}

/* Returns [channel and tap][padded filter], or NULL if it must be computed in the direct form. */
static float *winograd_gradient(Call *call, Winograd job) {
    size tiles = tile_count(&job.output), area = 9 * job.data.channels * padded(job.output.channels);
    char imprecise = 0;
    job.splits = parts(job.output.channels, PANEL) >= 2 * call->threads ? call->threads : 1;
    job.block = least(64 * GRADIENT_TILES, parts(tiles, call->threads / job.splits));
    size shares = parts(tiles, job.block);
    job.totals = claim(call, shares * area), job.imprecise = &imprecise;
    share_out(call, gradient_item, &job, shares * job.splits, tiles * area);
    if (imprecise || shares == 1) return imprecise ? NULL : job.totals;
    float *totals = claim(call, area);
    reduce(call, (Reduction){job.totals, totals, 1, shares, area});
    return totals;
}
