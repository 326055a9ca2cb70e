/* The last steps of a detector: anchors, ranking and greedy suppression. An item is an image. */

/* Numbers: the step and the offset along x, those along y, the bounds, and each anchor's edges from its centre.
   The input gives the rows and columns. */
static void do_anchors(Call *call) {
    const double *n = call->numbers;
    size height = call->in->shape[2], width = call->in->shape[3], edges = count_of(call->out) / (height * width);
    float *to = output(call, 0, NULL)->data, low = n[4], high = n[5];
    EACH(y, height) EACH(x, width) {
        volatile float centre[2] = {(x + (float)n[1]) * (float)n[0], (y + (float)n[3]) * (float)n[2]};
        EACH(i, edges) {
            float edge = centre[i % 2] + (float)n[6 + i];
            *to++ = edge < low ? low : edge > high ? high : edge;
        }
    }
}

/* The best `room` of the rows that are offered, in a heap with the worst on top. Of equal scores the earlier is better. */
typedef struct { uint64_t *keys; size count, room; } Ranking;

static void sink(uint64_t *keys, size count, uint64_t key) {
    size at = 0;
    for (size child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && keys[child + 1] < keys[child];
        if (key <= keys[child]) break;
        keys[at] = keys[child];
    }
    keys[at] = key;
}

INLINE void offer(Ranking *r, float score, size row) {
    union { float value; uint32_t bits; } s = {score + 0.f}; /* which makes -0 a 0 */
    uint64_t key = (uint64_t)(s.bits >> 31 ? ~s.bits : s.bits | 1u << 31) << 32 | ~(uint32_t)row;
    if (r->count < r->room) {
        size at = r->count++;
        for (; at && key < r->keys[(at - 1) / 2]; at = (at - 1) / 2) r->keys[at] = r->keys[(at - 1) / 2];
        r->keys[at] = key;
    } else if (key > r->keys[0]) sink(r->keys, r->count, key);
}

/* Turns the keys into the rows, best first. */
static void rank(Ranking *r) {
    for (size left = r->count - 1; left >= 0; left--) {
        uint64_t worst = r->keys[0];
        sink(r->keys, left, r->keys[left]);
        r->keys[left] = ~(uint32_t)worst;
    }
}

enum { LEFT, TOP, RIGHT, BOTTOM, AREA, CLASS, GONE, PLANES };

static void put_box(float *planes, size step, size at, const float corners[4], float class) {
    float width = corners[RIGHT] - corners[LEFT], height = corners[BOTTOM] - corners[TOP];
    EACH(i, 4) planes[i * step + at] = corners[i];
    planes[AREA * step + at] = (width < 0 ? 0 : width) * (height < 0 ? 0 : height);
    planes[CLASS * step + at] = class, planes[GONE * step + at] = 0;
}

/* Each box that is not gone marks the later ones of its class that it overlaps too much. The planes have a vector to spare. */
static void suppress(float *planes, size step, size count, float threshold, int is_inclusive) {
    EACH(i, count) if (!planes[GONE * step + i]) for (size j = i + 1; j < count; j += LANES) {
        vec own[PLANES], other[PLANES];
        UNROLLED(p, PLANES) own[p] = all(planes[p * step + i]), other[p] = load_all(planes + p * step + j);
        volatile vec shared = at_least(all(0), smaller(own[RIGHT], other[RIGHT]) - larger(own[LEFT], other[LEFT])) *
                              at_least(all(0), smaller(own[BOTTOM], other[BOTTOM]) - larger(own[TOP], other[TOP])); /* rounded by itself */
        vec overlap = shared / (own[AREA] + other[AREA] - shared);
        mask clashes = (is_inclusive ? overlap >= threshold : overlap > threshold) & (own[CLASS] == other[CLASS]);
        *(loose *)(planes + GONE * step + j) = choose(clashes, all(1), other[GONE]);
    }
}

typedef struct { const Call *call; Array data; const float *offsets, *anchors; size count, width, room; } Boxes;

/* Zeros for a ranking, and after them for the planes. */
static float *room_for(const Boxes *b, Ranking *r) {
    *r = (Ranking){calloc(2 * b->room + PLANES * (b->room + LANES), 4), 0, b->room};
    return r->keys ? (float *)(r->keys + b->room) : NULL;
}

static int survivors_item(const void *shared, size image) {
    const Boxes b = *(const Boxes *)shared;
    const int32_t *settings = b.call->settings;
    size start = settings[1], score = settings[2], id = settings[3], step = b.room + LANES;
    const float *rows = b.data.data + image * b.count * b.width, least_score = b.call->numbers[1], background = b.call->numbers[2];
    float *to = b.call->out->data + image * b.count * b.width, *end = to + b.count * b.width;
    Ranking r;
    float *planes = room_for(&b, &r);
    if (!planes) return 1;
    EACH(row, b.count) if (rows[row * b.width + score] > least_score && (id < 0 || rows[row * b.width + id] != background))
        offer(&r, rows[row * b.width + score], row);
    rank(&r);
    EACH(i, r.count) {
        const float *row = rows + r.keys[i] * b.width;
        float class = id < 0 || settings[4] ? 0 : row[id];
        put_box(planes, step, i, row + start, class > -0x1p23f && class < 0x1p23f ? (int32_t)class : class);
    }
    suppress(planes, step, r.count, b.call->numbers[0], 0);
    EACH(i, r.count) if (!planes[GONE * step + i]) copy_run(to, rows + r.keys[i] * b.width, b.width), to += b.width;
    return fill_run(to, -1, end - to), free(r.keys), 0;
}

/* box_nms on corners. Settings: topk, coord_start, score_index, id_index and force_suppress.
   Numbers: overlap_thresh, valid_thresh and background_id. */
static void do_survivors(Call *call) {
    Array data = plain(call, call->in);
    size count = data.shape[data.rank - 2], width = data.shape[data.rank - 1], topk = call->settings[0];
    output(call, 0, NULL);
    Boxes b = {call, data, NULL, NULL, count, width, topk < 0 ? count : least(topk, count)};
    share_out(call, survivors_item, &b, count_of(&data) / (count * width), count_of(&data));
}

static void decode(const Boxes *b, const float *anchor, const float *offsets, float *corners) {
    const double *variances = b->call->numbers + 2;
    EACH(axis, 2) {
        float length = anchor[2 + axis] - anchor[axis], centre = anchor[axis] + length / 2 + offsets[axis] * (float)variances[axis] * length;
        float half = exponential(all(offsets[2 + axis] * (float)variances[2 + axis]))[0] * length / 2;
        corners[axis] = centre - half, corners[2 + axis] = centre + half;
    }
    if (b->call->settings[1]) EACH(i, 4) corners[i] = corners[i] < 0 ? 0 : corners[i] > 1 ? 1 : corners[i];
}

static int detections_item(const void *shared, size image) {
    const Boxes b = *(const Boxes *)shared;
    float *rows = b.call->out->data + image * b.count * 6, least_score = b.call->numbers[1], threshold = b.call->numbers[0];
    size found = 0, step = b.room + LANES;
    Ranking r;
    float *planes = room_for(&b, &r);
    if (!planes) return 1;
    EACH(at, b.count) {
        const float *chances = b.data.data + image * b.data.step[0] + at * b.data.step[2];
        float best = -__builtin_inff(), class = 0, *row = rows + 6 * found;
        for (size kind = 1; kind < b.data.shape[1]; kind++) {
            float chance = chances[kind * b.data.step[1]];
            chance = chance == chance ? chance : -1;
            class = chance > best ? kind - 1 : class, best = chance > best ? chance : best;
        }
        if (least_score > -1 ? best < least_score : best <= -1) continue;
        row[0] = class, row[1] = best;
        decode(&b, b.anchors + 4 * at, b.offsets + 4 * (image * b.count + at), row + 2);
        offer(&r, best, found++);
    }
    fill_run(rows + 6 * found, -1, 6 * (b.count - found));
    rank(&r);
    EACH(i, r.count) put_box(planes, step, i, rows + 6 * r.keys[i] + 2, b.call->settings[2] ? 0 : rows[6 * r.keys[i]]);
    suppress(planes, step, r.count, threshold, 1);
    EACH(i, r.count) { /* before any row is overwritten */
        const float *row = rows + 6 * r.keys[i];
        planes[CLASS * step + i] = planes[GONE * step + i] ? -1 : row[0], planes[AREA * step + i] = row[1];
    }
    EACH(i, found) rows[6 * i] = -1;
    EACH(i, r.count) EACH(column, 6) rows[6 * i + column] = planes[(column > 1 ? column - 2 : column ? AREA : CLASS) * step + i];
    return free(r.keys), 0;
}

/* MultiBoxDetection. Settings: nms_topk, clip and force_suppress. Numbers: nms_threshold, threshold and the variances. */
static void do_detections(Call *call) {
    size count = call->in->shape[2], topk = call->settings[0];
    output(call, 0, NULL);
    Boxes b = {call, *call->in, plain(call, call->in + 1).data, plain(call, call->in + 2).data, count, 6, topk > 0 ? least(topk, count) : count};
    share_out(call, detections_item, &b, call->in->shape[0], count_of(call->in));
}
