/* BatchNorm of channels-last images, and its gradient. The sums are in double: PyTorch's for this layout are in float,
   and on a flat picture their rounding outweighs the variance. */

typedef double wide __attribute__((vector_size(LANES * 4)));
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
            wide *plain = (wide *)(sums + c), *mixed = (wide *)(sums + room + c), totals[4] = {plain[0], plain[1], mixed[0], mixed[1]};
            for (size at = first * s.channels + c; at < least(first + PIXELS, end) * s.channels; at += s.channels) {
                union { vec whole; half halves[2]; } a = {load(s.a + at, s.channels - c)}, b = {load(s.b + at, s.channels - c)};
                UNROLLED(h, 2) {
                    wide value = __builtin_convertvector(a.halves[h], wide);
                    totals[h] += value, totals[2 + h] += value * __builtin_convertvector(b.halves[h], wide);
                }
            }
            plain[0] = totals[0], plain[1] = totals[1], mixed[0] = totals[2], mixed[1] = totals[3];
        }
    return 0;
}

/* The caller frees the result, in which the second sums begin at padded(channels). */
static double *channel_sums(const float *a, const float *b, size pixels, size channels, size threads) {
    size room = padded(channels), share = parts(pixels, threads), shares = parts(pixels, share);
    Sums s = {a, b, (double *)scratch(shares * 4 * room), pixels, channels, share};
    if (!s.sums) return NULL;
    run(sums_item, &s, shares, threads);
    for (size other = 1; other < shares; other++) EACH(c, 2 * room) s.sums[c] += s.sums[other * 2 * room + c];
    return s.sums;
}

/* output = (a - a_mean) * a_scale + shift, and if there is a b, + (b - b_mean) * b_scale. `terms` has those five rows. */
enum { A_MEAN, A_SCALE, SHIFT, B_MEAN, B_SCALE, TERMS };
typedef struct { const float *a, *b, *terms; float *output; size pixels, channels, share; } Affine;

static int affine_item(const void *shared, size item) {
    const Affine f = *(const Affine *)shared;
    size room = padded(f.channels) / LANES;
    for (size pixel = item * f.share; pixel < least(f.pixels, (item + 1) * f.share); pixel++)
        for (size c = 0, at = pixel * f.channels; c < f.channels; c += LANES, at += LANES) {
            const vec *term = (const vec *)(f.terms + c);
            vec value = (load(f.a + at, f.channels - c) - term[A_MEAN * room]) * term[A_SCALE * room] + term[SHIFT * room];
            if (f.b) value += (load(f.b + at, f.channels - c) - term[B_MEAN * room]) * term[B_SCALE * room];
            store(f.output + at, f.channels - c, value);
        }
    return 0;
}

static void affine(const float *a, const float *b, const float *terms, float *output, size pixels, size channels, size threads) {
    Affine f = {a, b, terms, output, pixels, channels, parts(pixels, threads)};
    run(affine_item, &f, parts(pixels, f.share), threads);
}

static float *blank_terms(size channels) {
    float *terms = scratch(TERMS * padded(channels));
    return terms ? memset(terms, 0, TERMS * padded(channels) * sizeof *terms) : NULL;
}

INLINE double inverse_deviation(double variance, double eps, size of_batch) {
    return of_batch && variance + eps == 0 ? 0 : 1 / __builtin_sqrt(variance + eps); /* as PyTorch has it */
}

/* With `of_batch` it fills `mean` and `variance`, and otherwise reads them. Nonzero if memory ran out. */
int normalize(const float *data, const float *gamma, const float *beta, float *mean, float *variance, float *output,
              double eps, size of_batch, size pixels, size channels, size threads) {
    size room = padded(channels);
    float *terms = blank_terms(channels);
    double *sums = of_batch ? channel_sums(data, data, pixels, channels, threads) : NULL;
    if (!terms || (of_batch && !sums)) return free(terms), free(sums), 1;
    EACH(c, channels) {
        double centre = of_batch ? sums[c] / pixels : mean[c];
        double spread = of_batch ? sums[room + c] / pixels - centre * centre : variance[c];
        if (of_batch) mean[c] = centre, variance[c] = spread = spread < 0 ? 0 : spread;
        double scale = inverse_deviation(spread, eps, of_batch) * (gamma ? gamma[c] : 1);
        terms[A_MEAN * room + c] = mean[c], terms[A_SCALE * room + c] = scale;
        terms[SHIFT * room + c] = beta[c] + (of_batch ? (mean[c] - centre) * scale : 0); /* what rounding took from the mean */
    }
    affine(data, NULL, terms, output, pixels, channels, threads);
    return free(terms), free(sums), 0;
}

/* `for_data` may be NULL. */
int normalize_gradient(const float *grad, const float *data, const float *gamma, const float *mean, const float *variance,
                       float *for_data, float *for_gamma, float *for_beta, double eps, size of_batch, size pixels,
                       size channels, size threads) {
    size room = padded(channels);
    float *terms = blank_terms(channels);
    double *sums = channel_sums(grad, data, pixels, channels, threads);
    if (!terms || !sums) return free(terms), free(sums), 1;
    EACH(c, channels) {
        double inverse = inverse_deviation(variance[c], eps, of_batch), scale = inverse * (gamma ? gamma[c] : 1);
        double along = (sums[room + c] - mean[c] * sums[c]) * inverse;
        for_gamma[c] = along, for_beta[c] = sums[c], terms[A_SCALE * room + c] = scale;
        if (of_batch) {
            terms[A_MEAN * room + c] = sums[c] / pixels, terms[B_MEAN * room + c] = mean[c];
            terms[B_SCALE * room + c] = -along * inverse * scale / pixels;
        }
    }
    if (for_data) affine(grad, of_batch ? data : NULL, terms, for_data, pixels, channels, threads);
    return free(terms), free(sums), 0;
}
