/* Convolution over two axes, and its two gradients, as products. Weights are [filter][channel of the group][tap]. */

/* The images with the window's padding around each. Then no window needs a look at the borders. */
static Images with_margins(Call *call, const Array *x, const Window *w) {
    size channels = x->shape[1], collides = w->taps > 1 && channels % 128 == 0; /* the taps would share cache sets */
    if (!w->pad[0] && !w->pad[1] && !collides) return images_of(call, x);
    Images y = {NULL, x->shape[0], x->shape[2] + 2 * w->pad[0], x->shape[3] + 2 * w->pad[1], channels, collides ? odd(channels) : channels};
    y.data = claim(call, pixels_of(&y) * y.step);
    size line = y.width * y.step, side = w->pad[1] * y.step;
    EACH(row, y.batch * y.height) {
        float *start = y.data + row * line;
        if (row % y.height < w->pad[0] || row % y.height >= y.height - w->pad[0]) memset(start, 0, 4 * line);
        else memset(start, 0, 4 * side), memset(start + line - side, 0, 4 * side);
    }
    Array inside = {y.data + w->pad[0] * line + side, NULL, 4, {y.batch, channels, x->shape[2], x->shape[3]}, {y.height * line, 1, line, y.step}};
    transfer(call, &inside, x, 0);
    return y;
}

/* Where each window of `x` begins. */
static size *corners_of(Call *call, const Images *x, const Window *w, const Images *output) {
    size *corners = claim(call, 2 * pixels_of(output)), *next = corners;
    EACH(image, x->batch) EACH(row, output->height) EACH(column, output->width)
        *next++ = ((image * x->height + row * w->stride[0]) * x->width + column * w->stride[1]) * x->step;
    return corners;
}

/* Where each element of a window lies from there. They are listed `channel_step` and `tap_step` apart. */
static size *elements_of(Call *call, const Images *x, const Window *w, size channel_step, size tap_step) {
    size channels = x->channels / w->groups, *elements = claim(call, 2 * channels * w->taps);
    EACH(tap, w->taps) {
        size offset = (tap / w->kernel[1] * w->dilate[0] * x->width + tap % w->kernel[1] * w->dilate[1]) * x->step;
        size *own = elements + (tap_step < 0 ? w->taps - 1 - tap : tap * tap_step);
        EACH(channel, channels) own[channel * channel_step] = offset + channel;
    }
    return elements;
}

INLINE int is_pointwise(const Window *w) { return w->taps * w->stride[0] * w->stride[1] == 1 && !w->pad[0] && !w->pad[1]; }
INLINE int is_depthwise(const Window *w, size channels, size filters) { return w->groups > 1 && w->groups == channels && channels == filters; }

/* `pixels`, if given, are the only `count` that are wanted. */
static void convolve_directly(Call *call, const Array *data, const Window *w, const Winograd *job, const size *pixels, size count) {
    Images x = with_margins(call, data, w), y = job->output;
    size channels = x.channels / w->groups, filters = y.channels / w->groups;
    Product p = {{x.data, channels, x.step, 1}, job->weight, w->groups, pixels_of(&y), channels * w->taps, filters, y.data, filters, y.channels, filters, job->exit};
    if (is_pointwise(w)) return multiply_all(call, p);
    size *corners = corners_of(call, &x, w, &y);
    p.left.rows = corners, p.left.columns = w->taps > 1 ? elements_of(call, &x, w, w->taps, job->is_reversed ? -1 : 1) : NULL;
    if (!pixels) return multiply_all(call, p);
    size *chosen = claim(call, 2 * count);
    EACH(i, count) chosen[i] = corners[pixels[i]];
    p.left.rows = chosen, p.rows = count, p.output = claim(call, count * filters), p.exit = UNCHANGED;
    multiply_all(call, p);
    EACH(i, count) for (size at = 0; at < filters; at += LANES)
        finish(&job->exit, y.data, pixels[i] * filters + at, at, filters - at, load(p.output + i * filters + at, filters - at));
}

static void convolve_by_winograd(Call *call, const Array *data, const Window *w, Winograd job) {
    size count;
    job.data = images_of(call, data), job.pad[0] = w->pad[0], job.pad[1] = w->pad[1];
    const size *pixels = winograd(call, job, &count);
    if (count) convolve_directly(call, data, w, &job, 2 * count > pixels_of(&job.output) ? NULL : pixels, count);
}

/* Whole or equal weights count things, such as a mask's pixels, and the program may rely on exact results. */
static int counts_things(const float *filter, size length) {
    EACH(i, length) if (filter[i] != filter[0]) {
        EACH(j, length) if (filter[j] > -0x1p23f && filter[j] < 0x1p23f && filter[j] != (int32_t)filter[j]) return 0;
        break;
    }
    return 1;
}

/* [filter][tap][channel]. */
static float *taps_first(Call *call, const Array *weight) {
    Array turned = permuted(weight, CHANNELS_LAST);
    return plain(call, &turned).data;
}

/* [tap][channel], of a weight with one filter for each channel. */
static float *by_tap(Call *call, const Array *weight) {
    Array turned = permuted(weight, (size[]){2, 3, 1, 0});
    return plain(call, &turned).data;
}

/* Settings: whether Winograd's rounding is allowed. */
static void do_convolve(Call *call) {
    const Array *data = call->in;
    Window w = window_of(call);
    Images y = output_images(call, 0);
    Exit exit = exit_of(call, y.channels, images_of(call, call->in + RESIDUAL).data);
    if (is_depthwise(&w, data->shape[1], y.channels))
        return over_rows(call, depthwise_item, &(Channelwise){w, images_of(call, data), y, DEPTHWISE, by_tap(call, call->in + WEIGHT), NULL, exit});
    size depth = data->shape[1] / w.groups * w.taps;
    Winograd job = {.output = y, .weight = {plain(call, call->in + WEIGHT).data, y.channels / w.groups * depth, 1, depth}, .exit = exit};
    if (call->settings[0] && winograd_pays(&w, &y, data->shape[1]) && !counts_things(job.weight.data, depth)) convolve_by_winograd(call, data, &w, job);
    else convolve_directly(call, data, &w, &job, NULL, 0);
}

/* The data's gradient, which is also the transposed convolution: each pixel gives a whole window, and those are summed. */

typedef struct { Window window; Images large, small; const float *windows; size first, last, top; } Overlap;

/* `windows` is [group][pixel][tap][channel], for the rows of `small` from `first` to `last`. An item is a row of `large`. */
static int overlap_item(const void *shared, size item) {
    const Overlap o = *(const Overlap *)shared;
    const Window *w = &o.window;
    size image = (o.top + item) / o.large.height, y = (o.top + item) % o.large.height, channels = o.large.channels / w->groups;
    float *line = o.large.data + (o.top + item) * o.large.width * o.large.channels;
    EACH(i, w->kernel[0]) {
        size reach = y + w->pad[0] - i * w->dilate[0], row = image * o.small.height + reach / w->stride[0];
        if (reach < 0 || reach % w->stride[0] || reach / w->stride[0] >= o.small.height || row < o.first || row >= o.last) continue;
        EACH(group, w->groups) EACH(column, o.small.width) {
            size pixel = (group * (o.last - o.first) + row - o.first) * o.small.width + column, left = column * w->stride[1] - w->pad[1];
            size begin = first_inside(left, w->dilate[1]), end = end_inside(o.large.width - left, w->dilate[1], w->kernel[1]);
            const float *from = o.windows + (pixel * w->taps + i * w->kernel[1]) * channels;
            if (w->groups * w->dilate[1] == 1) add_run(line + (left + begin) * channels, from + begin * channels, (end - begin) * channels);
            else for (size j = begin; j < end; j++) add_run(line + (left + j * w->dilate[1]) * o.large.channels + group * channels, from + j * channels, channels);
        }
    }
    return 0;
}

static void overlap_windows(Call *call, const Window *w, Images large, Images small, const float *weight) {
    size filters = small.channels / w->groups, window = large.channels / w->groups * w->taps, rows = small.batch * small.height;
    Product p = {{small.data, filters, small.channels, 1}, {weight, filters * window, window, 1}, w->groups, pixels_of(&small), filters, window,
                 large.data, window, large.channels, 0, UNCHANGED};
    if (is_pointwise(w)) return multiply_all(call, p);
    size line = small.width * w->groups * window, each = parts(rows, parts(rows, most(1, most(call->threads << 17, 96 * call->threads * w->groups * window) / line)));
    Array whole = flat(large.data, pixels_of(&large) * large.channels);
    fill(call, &whole, 0);
    p.output = claim(call, each * line), p.row_step = window;
    for (size first = 0; first < rows; first += each) {
        size last = least(rows, first + each);
        p.left.data = small.data + first * small.width * small.channels, p.rows = (last - first) * small.width, p.batch_step = p.rows * window;
        multiply_all(call, p);
        size above = first % small.height * w->stride[0] - w->pad[0], below = (last - 1) % small.height * w->stride[0] - w->pad[0] + (w->kernel[0] - 1) * w->dilate[0] + 1;
        size top = first / small.height * large.height + least(most(above, 0), large.height);
        size bottom = (last - 1) / small.height * large.height + least(most(below, 0), large.height);
        share_out(call, overlap_item, &(Overlap){*w, large, small, p.output, first, last, top}, bottom - top, (last - first) * line);
    }
}

/* Settings: whether Winograd's rounding is allowed. */
static void do_deconvolve(Call *call) {
    const Array *grad = call->in, *weight = call->in + WEIGHT;
    Window w = window_of(call);
    Images large = output_images(call, 0);
    if (is_depthwise(&w, large.channels, grad->shape[1]))
        return spread(call, &(Channelwise){w, large, images_of(call, grad), DEPTHWISE, by_tap(call, weight)});
    if (!call->settings[0] || !winograd_pays(&w, &large, grad->shape[1]) || most(w.pad[0], w.pad[1]) > 2)
        return overlap_windows(call, &w, large, images_of(call, grad), taps_first(call, weight));
    EACH(axis, 2) w.pad[axis] = 2 - w.pad[axis];
    convolve_by_winograd(call, grad, &w, (Winograd){.output = large, .weight = {taps_first(call, weight), 0, large.channels, 1}, .is_reversed = 1, .exit = UNCHANGED});
}

/* Inputs: the data, and the output's gradient. Settings: whether Winograd's rounding is allowed. */
static void do_weight_gradient(Call *call) {
    Window w = window_of(call);
    Images grad = images_of(call, call->in + 1);
    size channels = call->in->shape[1] / w.groups, filters = grad.channels / w.groups, depth = channels * w.taps;
    Array *result = output(call, 0, NULL);
    Array to = {result->data, NULL, 3, {grad.channels, channels, w.taps}, {depth, w.taps, 1}}, from = to;
    from.step[0] = 1, from.data = NULL;
    if (is_depthwise(&w, call->in->shape[1], grad.channels)) {
        size rows = grad.batch * grad.height, area = w.taps * padded(grad.channels);
        Channelwise c = {w, images_of(call, call->in), grad, DEPTHWISE, claim(call, rows * area)};
        over_rows(call, depthwise_weights_item, &c);
        reduce(call, (Reduction){c.weights, from.data = claim(call, area), 1, rows, area});
        from.step[2] = padded(grad.channels);
    } else if (call->settings[0] && winograd_pays(&w, &grad, channels)) {
        from.data = winograd_gradient(call, (Winograd){images_of(call, call->in), grad, {w.pad[0], w.pad[1]}});
        from.step[1] = 9 * padded(filters), from.step[2] = padded(filters);
    }
    if (!from.data) {
        Images x = with_margins(call, call->in, &w);
        Matrices windows = {x.data, channels, 0, 0, elements_of(call, &x, &w, 1, channels), corners_of(call, &x, &w, &grad)};
        if (is_pointwise(&w)) windows = (Matrices){x.data, channels, 1, x.step};
        from.data = claim(call, depth * grad.channels), from.step[1] = grad.channels, from.step[2] = channels * grad.channels;
        multiply_all(call, (Product){windows, {grad.data, filters, grad.channels, 1}, w.groups, depth, pixels_of(&grad), filters, from.data, filters, grad.channels, 0, UNCHANGED});
    }
    transfer(call, &to, &from, 0);
}

/* A 1x1 convolution of planar images to a few channels. The time goes into reading, so the data is read in place, once. */

enum { MIXED = 1024, AT_ONCE = 4 }; /* pixels whose sums stay in the cache; planes that are read side by side */
typedef struct { const float *data, *weights, *bias; float *output; size channels, results, pixels; float low; } Mixture;

static int mixture_item(const void *shared, size item) {
    const Mixture m = *(const Mixture *)shared;
    size image = item / parts(m.pixels, MIXED), first = item % parts(m.pixels, MIXED) * MIXED, count = least(MIXED, m.pixels - first);
    const float *data = m.data + image * m.channels * m.pixels + first;
    float *output = m.output + image * m.results * m.pixels + first;
    EACH(r, m.results) fill_run(output + r * m.pixels, m.bias ? m.bias[r] : 0, count);
    for (size c = 0; c < m.channels; c += AT_ONCE)
        for (size at = 0, planes = m.channels - c; at < count; at += LANES) {
            vec x[AT_ONCE];
            UNROLLED(p, AT_ONCE) x[p] = p < planes ? at_least(all(m.low), load(data + (c + p) * m.pixels + at, count - at)) : (vec){0};
            EACH(r, m.results) {
                vec sum = {0};
                UNROLLED(p, AT_ONCE) if (p < planes) sum += x[p] * m.weights[r * m.channels + c + p];
                store(output + r * m.pixels + at, count - at, sum + load(output + r * m.pixels + at, count - at));
            }
        }
    return 0;
}

/* Numbers: the least value, to which smaller data is raised first. */
static void do_mix_planes(Call *call) {
    const size *shape = call->in->shape;
    Mixture m = {plain(call, call->in).data, plain(call, call->in + WEIGHT).data, plain(call, call->in + BIAS).data,
                 output(call, 0, NULL)->data, shape[1], call->out->shape[1], shape[2] * shape[3], call->numbers[0]};
    share_out(call, mixture_item, &m, shape[0] * parts(m.pixels, MIXED), count_of(call->in));
}
