/* BatchNorm in training over the last axis, and its gradient. The sums are in double: PyTorch's for this layout are in float,
   and on a flat picture their rounding outweighs the variance. */

typedef double doubles __attribute__((vector_size(LANES * 4)));
typedef float half __attribute__((vector_size(LANES * 2)));
enum { PIXELS = 8 }; /* that are summed in registers */

typedef struct { const float *a, *b; double *sums; size pixels, channels, share; } Sums;

/* For one share of the pixels: each channel's sum of a, then each one's sum of a * b. */
static int sums_item(const void *shared, size item) {
    const Sums s = *(const Sums *)shared;
    size room = padded(s.channels), end = least(s.pixels, (item + 1) * s.share);
    double *sums = s.sums + item * 2 * room;
    memset(sums, 0, 2 * room * sizeof *sums);
    for (size first = item * s.share; first < end; first += PIXELS)
        for (size c = 0; c < s.channels; c += LANES) {
            doubles *plain = (doubles *)(sums + c), *mixed = (doubles *)(sums + room + c), totals[4] = {plain[0], plain[1], mixed[0], mixed[1]};
            for (size at = first * s.channels + c; at < least(first + PIXELS, end) * s.channels; at += s.channels) {
                union { vec whole; half halves[2]; } a = {load(s.a + at, s.channels - c)}, b = {load(s.b + at, s.channels - c)};
                UNROLLED(h, 2) {
                    doubles value = __builtin_convertvector(a.halves[h], doubles);
                    totals[h] += value, totals[2 + h] += value * __builtin_convertvector(b.halves[h], doubles);
                }
            }
            plain[0] = totals[0], plain[1] = totals[1], mixed[0] = totals[2], mixed[1] = totals[3];
        }
    return 0;
}

/* In the result, the second sums begin at padded(channels). */
static double *channel_sums(Call *call, const float *a, const float *b, size pixels, size channels) {
    size room = padded(channels), share = parts(pixels, team_for(call, pixels * channels)), shares = parts(pixels, share);
    Sums s = {a, b, claim(call, shares * 4 * room), pixels, channels, share};
    share_out(call, sums_item, &s, shares, pixels * channels);
    for (size other = 1; other < shares; other++) EACH(c, 2 * room) s.sums[c] += s.sums[other * 2 * room + c];
    return s.sums;
}

/* output = (a - a_mean) * a_scale + shift, and if there is a b, + (b - b_mean) * b_scale. `terms` has those five rows. */
enum { A_MEAN, A_SCALE, OFFSET, B_MEAN, B_SCALE, AFFINE_ROWS };
typedef struct { const float *a, *b, *terms; float *output; size pixels, channels, share; } Affine;

static int affine_item(const void *shared, size item) {
    const Affine f = *(const Affine *)shared;
    size room = padded(f.channels) / LANES;
    for (size pixel = item * f.share; pixel < least(f.pixels, (item + 1) * f.share); pixel++)
        for (size c = 0, at = pixel * f.channels; c < f.channels; c += LANES, at += LANES) {
            const vec *term = (const vec *)(f.terms + c);
            vec value = (load(f.a + at, f.channels - c) - term[A_MEAN * room]) * term[A_SCALE * room] + term[OFFSET * room];
            if (f.b) value += (load(f.b + at, f.channels - c) - term[B_MEAN * room]) * term[B_SCALE * room];
            store(f.output + at, f.channels - c, value);
        }
    return 0;
}

static void affine(Call *call, const float *a, const float *b, const float *terms, size pixels, size channels) {
    Affine f = {a, b, terms, output(call, 0, NULL)->data, pixels, channels, parts(pixels, team_for(call, pixels * channels))};
    share_out(call, affine_item, &f, parts(pixels, f.share), pixels * channels);
}

static float *blank_terms(Call *call, size channels) {
    return memset(claim(call, AFFINE_ROWS * padded(channels)), 0, 4 * AFFINE_ROWS * padded(channels));
}

INLINE double inverse_deviation(double variance, double eps) {
    return variance + eps == 0 ? 0 : 1 / __builtin_sqrt(variance + eps); /* as PyTorch has it */
}

/* Inputs: the data, gamma if it counts, and beta. Outputs: the result, the mean and the variance. Numbers: eps. */
static void do_normalize(Call *call) {
    const float *data = plain(call, call->in).data, *gamma = plain(call, call->in + 1).data, *beta = plain(call, call->in + 2).data;
    size channels = call->out[1].shape[0], pixels = count_of(call->in) / channels, room = padded(channels);
    float *mean = output(call, 1, NULL)->data, *variance = output(call, 2, NULL)->data, *terms = blank_terms(call, channels);
    double *sums = channel_sums(call, data, data, pixels, channels);
    EACH(c, channels) {
        double centre = sums[c] / pixels, spread = sums[room + c] / pixels - centre * centre;
        mean[c] = centre, variance[c] = spread = spread < 0 ? 0 : spread;
        double scale = inverse_deviation(spread, call->numbers[0]) * (gamma ? gamma[c] : 1);
        terms[A_MEAN * room + c] = mean[c], terms[A_SCALE * room + c] = scale;
        terms[OFFSET * room + c] = beta[c] + (mean[c] - centre) * scale; /* what rounding took from the mean */
    }
    affine(call, data, NULL, terms, pixels, channels);
}

/* Inputs: the result's gradient, the data, gamma, the mean and the variance. Outputs: for the data, gamma and beta. */
static void do_normalize_gradient(Call *call) {
    const float *grad = plain(call, call->in).data, *data = plain(call, call->in + 1).data, *gamma = plain(call, call->in + 2).data;
    const float *mean = call->in[3].data, *variance = call->in[4].data;
    size channels = call->out[1].shape[0], pixels = count_of(call->in) / channels, room = padded(channels);
    float *for_gamma = output(call, 1, NULL)->data, *for_beta = output(call, 2, NULL)->data, *terms = blank_terms(call, channels);
    double *sums = channel_sums(call, grad, data, pixels, channels);
    EACH(c, channels) {
        double inverse = inverse_deviation(variance[c], call->numbers[0]), scale = inverse * (gamma ? gamma[c] : 1);
        double along = (sums[room + c] - mean[c] * sums[c]) * inverse;
        for_gamma[c] = along, for_beta[c] = sums[c];
        terms[A_MEAN * room + c] = sums[c] / pixels, terms[A_SCALE * room + c] = scale;
        terms[B_MEAN * room + c] = mean[c], terms[B_SCALE * room + c] = -along * inverse * scale / pixels;
    }
    affine(call, grad, data, terms, pixels, channels);
}
