/* An optimizer's step over all of a model's weights, in one pass. */

typedef struct { float *weight; const float *grad; float *first, *second; size count; double rate, decay; } Weight;
typedef struct { const Weight *weights; const size *starts; size count; double scale, limit, beta1, beta2, epsilon; } Update;
enum { PIECE = 8192 }; /* elements */

static int update_item(const void *shared, size item) {
    const Update u = *(const Update *)shared;
    size low = 0;
    for (size high = u.count; high - low > 1;) *(u.starts[(low + high) / 2] <= item ? &low : &high) = (low + high) / 2;
    const Weight w = u.weights[low];
    size start = (item - u.starts[low]) * PIECE, end = least(w.count, start + PIECE);
    float scale = u.scale, limit = u.limit < 0 ? __builtin_inff() : u.limit, rate = w.rate, decay = w.decay, epsilon = u.epsilon;
    float beta1 = u.beta1, beta2 = u.beta2, rest1 = 1 - u.beta1, rest2 = 1 - u.beta2;
    for (size at = start; at < end; at += LANES) {
        size left = end - at;
        vec weight = load(w.weight + at, left), grad = load(w.grad + at, left) * scale, move;
        if (w.second) { /* Adam, which clips after the decay */
            grad = at_most(all(limit), at_least(all(-limit), decay ? grad + decay * weight : grad));
            vec mean = beta1 * load(w.first + at, left) + rest1 * grad, variance = beta2 * load(w.second + at, left) + rest2 * grad * grad;
            store(w.first + at, left, mean), store(w.second + at, left, variance);
            move = -rate * mean / (square_root(variance) + epsilon);
        } else {
            grad = at_most(all(limit), at_least(all(-limit), grad));
            move = -rate * (decay ? grad + decay * weight : grad);
            if (w.first) store(w.first + at, left, move += beta1 * load(w.first + at, left));
        }
        store(w.weight + at, left, weight + move);
    }
    return 0;
}

/* With two states it is Adam; with one, SGD whose momentum is `beta1`; with none, plain SGD. `starts` is room for `count`. */
void update_weights(const Weight *weights, size *starts, size count, double scale, double limit, double beta1, double beta2, double epsilon, size threads) {
    size items = 0, elements = 0;
    EACH(i, count) starts[i] = items, items += parts(weights[i].count, PIECE), elements += weights[i].count;
    run_items(update_item, &(Update){weights, starts, count, scale, limit, beta1, beta2, epsilon}, items, elements < 4 * PIECE ? 1 : threads);
}
