/* Windows over two axes of channels-last images, and the kernels that treat each channel by itself. */

/* The numbers of an instruction, after those of its Exit. */
typedef struct { size kernel[2], stride[2], pad[2], dilate[2], groups, taps; } Window;

static Window window_of(const Call *call) {
    Window w;
    EACH(i, 9) ((size *)&w)[i] = call->numbers[SLOPE + 1 + i];
    w.taps = w.kernel[0] * w.kernel[1];
    return w;
}

/* Pixels lie `step` apart, without gaps between rows or images. */
typedef struct { float *data; size batch, height, width, channels, step; } Images;

static const size CHANNELS_LAST[] = {0, 2, 3, 1};

static Images images_at(float *data, const Array *like) { return (Images){data, like->shape[0], like->shape[2], like->shape[3], like->shape[1], like->shape[1]}; }
INLINE size pixels_of(const Images *x) { return x->batch * x->height * x->width; }

static Images images_of(Call *call, const Array *x) {
    if (!x->data) return (Images){0};
    Array turned = permuted(x, CHANNELS_LAST);
    return images_at(plain(call, &turned).data, x);
}

static Images output_images(Call *call, size number) {
    static const Array model = {NULL, NULL, 4, {2, 2, 2, 2}, {8, 1, 4, 2}};
    return images_at(output(call, number, &model)->data, call->out + number);
}

/* The taps of one window that lie inside the image: where each is, from the window's corner, and which one it is. */
typedef struct { size bounds[4], count, *offsets, *numbers; } Taps;

INLINE size first_inside(size start, size gap) { return start >= 0 ? 0 : gap == 1 ? -start : parts(-start, gap); }
INLINE size end_inside(size room, size gap, size taps) { return room > (taps - 1) * gap ? taps : room <= 0 ? 0 : gap == 1 ? room : parts(room, gap); }

/* Returns the corner's pixel, which may lie outside. The list changes only near the borders. */
INLINE size taps_at(Taps *taps, const Window *w, const Images *x, size image, size row, size column) {
    size top = row * w->stride[0] - w->pad[0], left = column * w->stride[1] - w->pad[1];
    size bounds[4] = {first_inside(top, w->dilate[0]), end_inside(x->height - top, w->dilate[0], w->kernel[0]),
                      first_inside(left, w->dilate[1]), end_inside(x->width - left, w->dilate[1], w->kernel[1])};
    if ((bounds[0] ^ taps->bounds[0]) | (bounds[1] ^ taps->bounds[1]) | (bounds[2] ^ taps->bounds[2]) | (bounds[3] ^ taps->bounds[3])) {
        UNROLLED(i, 4) taps->bounds[i] = bounds[i];
        size count = 0;
        for (size i = bounds[0]; i < bounds[1]; i++) for (size j = bounds[2]; j < bounds[3]; j++, count++)
            taps->offsets[count] = (i * w->dilate[0] * x->width + j * w->dilate[1]) * x->channels, taps->numbers[count] = i * w->kernel[1] + j;
        taps->count = count;
    }
    return (image * x->height + top) * x->width + left;
}

#define TAPS(name, window) size name##_lists[2][(window)->taps]; Taps name = {{-1}, 0, name##_lists[0], name##_lists[1]}

/* Mirrored in windows.py. An average divides by the taps inside the padding, or by those inside the image. */
enum { DEPTHWISE, MAXIMUM, AVERAGE, AVERAGE_INSIDE, SUM };

/* `large` is the side that the windows move over. Weights are [tap][channel]; `places` has the tap of each maximum. */
typedef struct { Window window; Images large, small; size kind; float *weights, *places; Exit exit; } Channelwise;

static float share_of(const Channelwise *c, const Taps *taps, size row, size column) {
    const Window *w = &c->window;
    size rows = least(w->kernel[0], c->large.height + 2 * w->pad[0] - row * w->stride[0]);
    size columns = least(w->kernel[1], c->large.width + 2 * w->pad[1] - column * w->stride[1]);
    return c->kind == SUM ? 1 : 1.f / most(1, c->kind == AVERAGE ? rows * columns : taps->count);
}

#define EACH_RESULT UNROLLED(p, pixels) UNROLLED(v, count)

/* `count` vectors of each of `pixels` neighbours, which share the weights' loads. */
INLINE void depthwise_vectors(const Channelwise *c, const Taps *taps, const float *corner, size at, size channel, const int pixels, const int count, size left) {
    size channels = c->large.channels, apart = c->window.stride[1] * channels;
    vec sums[5][8];
    EACH_RESULT sums[p][v] = (vec){0};
    EACH(t, taps->count) {
        const float *x = corner + taps->offsets[t] + channel, *w = c->weights + taps->numbers[t] * channels + channel;
        EACH_RESULT sums[p][v] += load(x + p * apart + v * LANES, left) * load(w + v * LANES, left);
    }
    const Exit *exit = &c->exit;
    if (exit->scale) EACH_RESULT sums[p][v] = sums[p][v] * load_all(exit->scale + channel + v * LANES) + load_all(exit->shift + channel + v * LANES);
    else if (exit->shift) EACH_RESULT sums[p][v] += load_all(exit->shift + channel + v * LANES);
    if (exit->residual) EACH_RESULT sums[p][v] += load(exit->residual + at + p * channels + channel + v * LANES, left);
    if (exit->low > -__builtin_inff()) EACH_RESULT sums[p][v] = at_least(all(exit->low), sums[p][v]);
    if (exit->high < __builtin_inff()) EACH_RESULT sums[p][v] = at_most(all(exit->high), sums[p][v]);
    if (exit->slope != 1) EACH_RESULT sums[p][v] = choose(sums[p][v] < 0, sums[p][v] * exit->slope, sums[p][v]);
    EACH_RESULT store(c->small.data + at + p * channels + channel + v * LANES, left, sums[p][v]);
}

INLINE void depthwise_pixels(const Channelwise *c, const Taps *taps, const float *corner, size at, const int pixels, const int count) {
    size channels = c->large.channels, channel = 0;
    for (; channel + count * LANES <= channels; channel += count * LANES) depthwise_vectors(c, taps, corner, at, channel, pixels, count, LANES);
    if (count > 2) for (; channel + 2 * LANES <= channels; channel += 2 * LANES) depthwise_vectors(c, taps, corner, at, channel, pixels, 2, LANES);
    for (; channel < channels; channel += LANES) depthwise_vectors(c, taps, corner, at, channel, pixels, 1, channels - channel);
}

/* An item is a row of the output. */
static int depthwise_item(const void *shared, size item) {
    const Channelwise c = *(const Channelwise *)shared;
    const Window *w = &c.window;
    size channels = c.large.channels, image = item / c.small.height, row = item % c.small.height;
    size room = c.large.width + w->pad[1] - (w->kernel[1] - 1) * w->dilate[1], inner_end = room > 0 ? least(c.small.width, parts(room, w->stride[1])) : 0;
    TAPS(taps, w);
    for (size column = 0; column < c.small.width;) {
        const float *corner = c.large.data + taps_at(&taps, w, &c.large, image, row, column) * channels;
        size at = (item * c.small.width + column) * channels, inner = column * w->stride[1] < w->pad[1] ? 0 : inner_end - column;
        if (inner >= 5) depthwise_pixels(&c, &taps, corner, at, 5, 2), column += 5;
        else if (inner >= 2) depthwise_pixels(&c, &taps, corner, at, 2, 4), column += 2;
        else depthwise_pixels(&c, &taps, corner, at, 1, 8), column++;
    }
    return 0;
}

static int pooling_item(const void *shared, size item) {
    const Channelwise c = *(const Channelwise *)shared;
    size channels = c.large.channels, image = item / c.small.height, row = item % c.small.height;
    TAPS(taps, &c.window);
    EACH(column, c.small.width) {
        const float *corner = c.large.data + taps_at(&taps, &c.window, &c.large, image, row, column) * channels;
        float share = c.kind == MAXIMUM ? 1 : share_of(&c, &taps, row, column);
        for (size channel = 0, at = (item * c.small.width + column) * channels; channel < channels; channel += LANES, at += LANES) {
            size left = channels - channel;
            vec found = c.kind != MAXIMUM ? (vec){0} : all(taps.count ? -__builtin_inff() : -__FLT_MAX__), place = {0};
            if (c.kind != MAXIMUM) EACH(t, taps.count) found += load(corner + taps.offsets[t] + channel, left);
            else if (!c.places) EACH(t, taps.count) found = larger(load(corner + taps.offsets[t] + channel, left), found);
            else EACH(t, taps.count) { /* the first of a tie wins */
                vec x = load(corner + taps.offsets[t] + channel, left);
                mask wins = (x > found) | (x != x);
                found = choose(wins, x, found), place = choose(wins, all(t), place);
            }
            store(c.small.data + at, left, found * share);
            if (c.places) store(c.places + at, left, place);
        }
    }
    return 0;
}

enum { BAND = 8 * LANES }; /* channels */

/* The data's gradient. An item is a band of one image's channels. */
static int spread_item(const void *shared, size item) {
    const Channelwise c = *(const Channelwise *)shared;
    size channels = c.large.channels, image = item / parts(channels, BAND), first = item % parts(channels, BAND) * BAND;
    size width = least(BAND, channels - first), pixels = c.large.height * c.large.width;
    float *own = c.large.data + image * pixels * channels + first;
    if (width == channels) memset(own, 0, 4 * pixels * channels);
    else EACH(pixel, pixels) fill_run(own + pixel * channels, 0, width);
    TAPS(taps, &c.window);
    EACH(row, c.small.height) EACH(column, c.small.width) {
        float *corner = c.large.data + taps_at(&taps, &c.window, &c.large, image, row, column) * channels;
        float share = c.kind >= AVERAGE ? share_of(&c, &taps, row, column) : 1;
        size at = ((image * c.small.height + row) * c.small.width + column) * channels;
        for (size channel = first; channel < first + width; channel += LANES) {
            size left = channels - channel;
            vec grad = load(c.small.data + at + channel, left) * share;
            if (c.kind == MAXIMUM && left < LANES) { /* masked stores are slow */
                EACH(i, taps.count ? left : 0) corner[taps.offsets[(size)c.places[at + channel + i]] + channel + i] += grad[i];
                continue;
            }
            EACH(t, taps.count) {
                vec part = grad;
                float *to = corner + taps.offsets[t] + channel;
                if (c.kind == MAXIMUM) part = choose(load_all(c.places + at + channel) == (float)t, grad, (vec){0});
                else if (c.kind == DEPTHWISE) part *= load(c.weights + taps.numbers[t] * channels + channel, left);
                store(to, left, load(to, left) + part);
            }
        }
    }
    return 0;
}

/* The weights' gradient: an item is a row of the output, which gets sums of its own. */
static int depthwise_weights_item(const void *shared, size item) {
    const Channelwise c = *(const Channelwise *)shared;
    size channels = c.large.channels, room = padded(channels);
    float *sums = memset(c.weights + item * c.window.taps * room, 0, 4 * c.window.taps * room);
    TAPS(taps, &c.window);
    EACH(column, c.small.width) {
        const float *corner = c.large.data + taps_at(&taps, &c.window, &c.large, item / c.small.height, item % c.small.height, column) * channels;
        const float *grad = c.small.data + (item * c.small.width + column) * channels;
        EACH(t, taps.count) for (size at = 0; at < channels; at += LANES)
            *(vec *)(sums + taps.numbers[t] * room + at) += load(corner + taps.offsets[t] + at, channels - at) * load(grad + at, channels - at);
    }
    return 0;
}

static void over_rows(Call *call, Task task, const Channelwise *c) {
    share_out(call, task, c, c->small.batch * c->small.height, pixels_of(&c->small) * c->small.channels * c->window.taps / 2);
}

static void spread(Call *call, const Channelwise *c) {
    share_out(call, spread_item, c, c->large.batch * parts(c->large.channels, BAND), pixels_of(&c->large) * c->large.channels);
}

/* Outputs: the pooled images and, for the gradient of a maximum, the places. Settings: the kind. */
static void do_pool(Call *call) {
    Channelwise c = {window_of(call), images_of(call, call->in), output_images(call, 0), call->settings[0]};
    c.places = call->outputs > 1 ? output_images(call, 1).data : NULL;
    over_rows(call, pooling_item, &c);
}

/* Inputs: the output's gradient, and the places. */
static void do_unpool(Call *call) {
    spread(call, &(Channelwise){window_of(call), output_images(call, 0), images_of(call, call->in), call->settings[0], NULL, call->in[1].data});
}
