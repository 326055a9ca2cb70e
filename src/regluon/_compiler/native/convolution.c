/* Two-dimensional float32 convolution and max pooling of channels-last images, at any size with no set-up. */

typedef struct { /* mirrored in convolution.py */
    size channels, filters, kernel[2], stride[2], pad[2], dilate[2];
    float low, high, slope; /* the activation: clip to [low, high], then scale what is negative */
} Layer;

typedef struct {
    Layer layer;
    const float *data, *weight, *bias, *residual;
    float *output;
    size batch, height, width, rows, columns; /* the input's sizes, then the output's */
    Plan plan;
} Job;

/* What is done to a sum on its way out. Taken from the job once, so that it stays in registers. */
typedef struct { vec low, high; float slope; const float *bias, *residual; float *output; size filters; } Exit;

INLINE Exit exit_of(const Job *job) {
    const Layer *layer = &job->layer;
    return (Exit){(vec){0} + layer->low, (vec){0} + layer->high, layer->slope, job->bias, job->residual, job->output, layer->filters};
}

INLINE vec bias_of(const Exit *to, size filter) { return to->bias ? load(to->bias + filter, to->filters - filter) : (vec){0}; }

INLINE void finish(const Exit *to, size pixel, size filter, vec value) {
    size left = to->filters - filter, at = pixel * to->filters + filter;
    if (to->residual) value += load(to->residual + at, left);
    value = choose(value < to->low, to->low, value); /* NaN stays NaN */
    value = choose(value > to->high, to->high, value);
    if (to->slope != 1) value = choose(value < 0, value * to->slope, value);
    store(to->output + at, left, value);
}

/* Packed weights are [panel][tap][channel][filter within the panel]. */

typedef struct { const float *weight; float *packed; size filters, channels, taps, backwards; } Packing;

static int pack_filters(const void *shared, size item) {
    const Packing p = *(const Packing *)shared;
    size first = item * LANES, panel = first / PANEL, width = panel_width(p.filters, panel);
    size span = p.backwards ? p.taps : p.channels * p.taps; /* so many of a filter's weights lie side by side */
    float *packed = p.packed + panel * PANEL * p.taps * p.channels + first % PANEL;
    vec columns[LANES];
    if (p.backwards && p.taps == 1) { /* the filters lie side by side already */
        EACH(c, p.channels) *(vec *)(packed + c * width) = load(p.weight + c * p.filters + first, p.filters - first);
        return 0;
    }
    for (size outer = 0, c = 0, tap = 0; c < p.channels; outer++)
        for (size start = 0; start < span; start += LANES) {
            columns_of(p.weight + (outer * p.filters + first) * span + start, span, p.filters - first, span - start, columns);
            EACH(i, least(LANES, span - start)) {
                *(vec *)(packed + ((p.backwards ? p.taps - 1 - tap : tap) * p.channels + c) * width) = columns[i];
                if (++tap == p.taps) tap = 0, c++;
            }
        }
    return 0;
}

/* With `backwards`, for the convolution that gives the data's gradient: the weight is [channel][filter][tap], reversed. */
void pack(const float *weight, float *packed, size filters, size channels, size taps, size backwards, size threads) {
    run(pack_filters, &(Packing){weight, packed, filters, channels, taps, backwards}, parts(filters, LANES), threads);
}

/* The direct form: a product whose rows are read in place, one line of the window at a time. */

INLINE const float *window_line(const Job *job, size image, size y, size x, float *spare, const float *zeros) {
    const Layer *layer = &job->layer;
    size channels = layer->channels, taps = layer->kernel[1];
    if (y < 0 || y >= job->height) return zeros;
    const float *line = job->data + (image * job->height + y) * job->width * channels;
    if (x >= 0 && x + taps <= job->width && (layer->dilate[1] == 1 || taps == 1)) return line + x * channels;
    for (size tap = 0; tap < taps; tap++, x += layer->dilate[1])
        memcpy(spare + tap * channels, x < 0 || x >= job->width ? zeros : line + x * channels, channels * 4);
    return spare;
}

INLINE void multiply_in_runs(vec totals[ROWS][VECTORS], const int vectors, const float *const lines[ROWS], const float *columns,
                             size depth, const float *ahead) {
    for (size k = 0; k < depth; k += RUN) {
        vec sums[ROWS][VECTORS];
        const float *rows[ROWS];
        UNROLLED(r, ROWS) {
            rows[r] = lines[r] + k;
            UNROLLED(v, vectors) sums[r][v] = (vec){0};
        }
        multiply(sums, vectors, rows, 1, columns + k * vectors * LANES, least(RUN, depth - k), ahead + 16 * k);
        UNROLLED(r, ROWS) UNROLLED(v, vectors) totals[r][v] += sums[r][v];
    }
}

INLINE void direct_panel(const Job *job, const int vectors, size panel, size first, size last, const float **lines) {
    const Layer *layer = &job->layer;
    size depth = layer->kernel[1] * layer->channels, whole = layer->kernel[0] * depth;
    const float *weight = job->weight + panel * PANEL * whole, *next = weight + PANEL * whole, *end = next + PANEL * whole;
    const Exit to = exit_of(job);
    for (size pixel = first; pixel < last; pixel += ROWS) {
        vec sums[ROWS][VECTORS];
        UNROLLED(v, vectors) {
            vec bias = bias_of(&to, panel * PANEL + v * LANES);
            UNROLLED(r, ROWS) sums[r][v] = bias;
        }
        for (size line = 0; line < layer->kernel[0]; line++, lines += ROWS, next += 16 * depth) {
            const float *columns = weight + line * depth * vectors * LANES, *ahead = next < end ? next : weight;
            if (whole <= 2 * RUN) multiply(sums, vectors, lines, 1, columns, depth, ahead);
            else multiply_in_runs(sums, vectors, lines, columns, depth, ahead);
        }
        UNROLLED(r, ROWS) if (pixel + r < last) UNROLLED(v, vectors)
            finish(&to, pixel + r, panel * PANEL + v * LANES, sums[r][v]);
    }
}

/* A run of the output's pixels, for the panels of an item's split. */
static int direct_pixels(const Job job, size item, size first, size last) {
    const Layer *layer = &job.layer;
    size depth = layer->kernel[1] * layer->channels, count = parts(last - first, ROWS) * ROWS * layer->kernel[0];
    int plain = !layer->pad[0] && !layer->pad[1] && layer->dilate[1] == 1;
    const float **lines = malloc(count * sizeof *lines);
    float *zeros = plain ? NULL : scratch((count + 1) * depth), *spare = plain ? NULL : zeros + depth;
    if (!lines || (!plain && !zeros)) return free(lines), free(zeros), 1;
    if (zeros) memset(zeros, 0, depth * 4);
    size x = first % job.columns, y = first / job.columns % job.rows, image = first / job.columns / job.rows;
    size down = layer->dilate[0] * job.width * layer->channels, reach = (layer->kernel[0] - 1) * layer->dilate[0];
    for (size pixel = first, group = 0; pixel < last; group += layer->kernel[0] * ROWS) EACH(r, ROWS) {
        size top = y * layer->stride[0] - layer->pad[0], left = x * layer->stride[1] - layer->pad[1];
        const float **to = lines + group + r;
        if (top >= 0 && top + reach < job.height && left >= 0 && left + layer->kernel[1] <= job.width && layer->dilate[1] == 1)
            EACH(line, layer->kernel[0])
                to[line * ROWS] = job.data + ((image * job.height + top) * job.width + left) * layer->channels + line * down;
        else
            EACH(line, layer->kernel[0])
                if ((to[line * ROWS] = window_line(&job, image, top + line * layer->dilate[0], left, spare, zeros)) == spare) spare += depth;
        if (++pixel < last && ++x == job.columns && (x = 0, ++y == job.rows)) y = 0, image++; /* the last pixel fills its group */
    }
    EACH_PANEL(job.plan, item, layer->filters)
        WITH_VECTORS(panel_width(layer->filters, panel) / LANES, direct_panel(&job, vectors, panel, first, last, lines))
    return free(lines), free(zeros), 0;
}

static int direct_item(const void *shared, size item) {
    const Job *job = shared;
    size first = item / job->plan.splits * job->plan.block;
    return direct_pixels(*job, item, first, least(first + job->plan.block, job->batch * job->rows * job->columns));
}

static int direct(Job *job, size threads) {
    size most = 64 * 1024 / (job->layer.kernel[0] * job->layer.channels); /* a quarter megabyte of input */
    job->plan = plan(job->batch * job->rows * job->columns, most < 54 ? 54 : least(most, 240), job->layer.filters, threads);
    return run(direct_item, job, job->plan.items, threads);
}

/* One filter for each channel, or the maximum: an item is a row of the output. Weights are [tap][channel]. */

INLINE vec combine(const int pooling, vec total, vec value, vec weight) {
    return pooling ? choose((value > total) | (value != value), value, total) : total + value * weight;
}

/* `count` neighbouring pixels at once, which share each weight. With more than one, their windows lie within the row. */
INLINE void channelwise_pixels(const Job *job, const Exit *to, const int pooling, size item, size column, const int count) {
    const Layer *layer = &job->layer;
    size channels = layer->channels, apart = layer->stride[1] * channels, left = column * layer->stride[1] - layer->pad[1];
    size top = item % job->rows * layer->stride[0] - layer->pad[0];
    const float *image = job->data + item / job->rows * job->height * job->width * channels;
    for (size c = 0; c < channels; c += LANES) {
        vec totals[8], start = pooling ? (vec){0} - __builtin_inff() : bias_of(to, c);
        UNROLLED(p, count) totals[p] = start;
        for (size i = 0, y = top; i < layer->kernel[0]; i++, y += layer->dilate[0]) {
            if (y < 0 || y >= job->height) continue;
            for (size j = 0, x = left; j < layer->kernel[1]; j++, x += layer->dilate[1]) {
                if (count == 1 && (x < 0 || x >= job->width)) continue;
                const float *from = image + (y * job->width + x) * channels + c;
                vec weight = pooling ? start : load(job->weight + (i * layer->kernel[1] + j) * channels + c, channels - c);
                if (c + LANES <= channels) UNROLLED(p, count) totals[p] = combine(pooling, totals[p], load_all(from + p * apart), weight);
                else UNROLLED(p, count) totals[p] = combine(pooling, totals[p], load_some(from + p * apart, channels - c), weight);
            }
        }
        UNROLLED(p, count) finish(to, item * job->columns + column + p, c, totals[p]);
    }
}

INLINE int channelwise_row(const Job job, size item, const int pooling) {
    const Layer *layer = &job.layer;
    const Exit to = exit_of(&job);
    for (size column = 0; column < job.columns;) {
        size left = column * layer->stride[1] - layer->pad[1], room = job.width - 1 - left - (layer->kernel[1] - 1) * layer->dilate[1];
        if (left >= 0 && room >= 7 * layer->stride[1]) channelwise_pixels(&job, &to, pooling, item, column, 8), column += 8;
        else if (left >= 0 && room >= 3 * layer->stride[1]) channelwise_pixels(&job, &to, pooling, item, column, 4), column += 4;
        else channelwise_pixels(&job, &to, pooling, item, column++, 1);
    }
    return 0;
}

static int depthwise_item(const void *job, size item) { return channelwise_row(*(const Job *)job, item, 0); }
static int pooling_item(const void *job, size item) { return channelwise_row(*(const Job *)job, item, 1); }
