/* Bilinear resizing of [plane][row][column][inner]: channels-first images are planes, and channels-last ones have an inner axis. */

typedef struct { size before, after; float share; } Source; /* the two neighbours along an axis, and the second one's weight */
typedef struct { const float *data; float *output; const Source *columns; size height, width, rows, wide, inner, corners, band; } Resize;

static Source source_of(size at, size old, size new, size corners) {
    if (old == new) return (Source){at, at, 0}; /* a neighbour's NaN must not come in, even with no weight */
    float place = new == 1 ? 0 : corners ? (float)(old - 1) / (new - 1) * at : (float)old / new * (at + 0.5f) - 0.5f;
    volatile float rounded = place < 0 ? 0 : place; /* as PyTorch rounds it, and not fused with the subtraction below */
    size before = least(rounded, old - 1);
    return (Source){before, least(before + 1, old - 1), rounded - before};
}

static void stretch_row(const Resize *r, const float *from, float *to) {
    if (r->inner == 1)
        EACH(x, r->wide) to[x] = (1 - r->columns[x].share) * from[r->columns[x].before] + r->columns[x].share * from[r->columns[x].after];
    else
        EACH(x, r->wide) for (size c = 0; c < r->inner; c += LANES) {
            Source s = r->columns[x];
            vec before = load(from + s.before * r->inner + c, r->inner - c), after = load(from + s.after * r->inner + c, r->inner - c);
            store(to + x * r->inner + c, r->inner - c, (1 - s.share) * before + s.share * after);
        }
}

/* A band of one plane's rows. Each source row is stretched once, and serves all the rows near it. */
static int resize_band(const void *shared, size item) {
    const Resize r = *(const Resize *)shared;
    size bands = parts(r.rows, r.band), plane = item / bands, length = r.wide * r.inner, held[2] = {-1, -1};
    float *lines = scratch(2 * length);
    if (!lines) return 1;
    for (size y = item % bands * r.band; y < least(r.rows, (item % bands + 1) * r.band); y++) {
        Source s = source_of(y, r.height, r.rows, r.corners);
        for (size row = s.before; row <= s.after; row++)
            if (held[row % 2] != row) stretch_row(&r, r.data + (plane * r.height + (held[row % 2] = row)) * r.width * r.inner, lines + row % 2 * length);
        const float *above = lines + s.before % 2 * length, *below = lines + s.after % 2 * length;
        for (size at = 0; at < length; at += LANES)
            store(r.output + (plane * r.rows + y) * length + at, length - at,
                  (1 - s.share) * load(above + at, length - at) + s.share * load(below + at, length - at));
    }
    return free(lines), 0;
}

/* Settings: whether the corners are aligned. */
static void do_resize(Call *call) {
    int is_planar = is_plain(call->in);
    Images x = is_planar ? images_at(call->in->data, call->in) : images_of(call, call->in);
    Images y = is_planar ? images_at(output(call, 0, NULL)->data, call->out) : output_images(call, 0);
    size planes = is_planar ? x.batch * x.channels : x.batch, corners = call->settings[0];
    Source *sources = claim(call, y.width * sizeof *sources / 4);
    EACH(column, y.width) sources[column] = source_of(column, x.width, y.width, corners);
    Resize r = {x.data, y.data, sources, x.height, x.width, y.height, y.width, is_planar ? 1 : x.channels, corners,
                parts(y.height, parts(4 * call->threads, planes))};
    share_out(call, resize_band, &r, planes * parts(y.height, r.band), count_of(call->out));
}
