/* Elementary functions of a vector, to a few units in the last place. */

INLINE vec magnitude(vec x) { return (vec)((mask)x & 0x7fffffff); }
INLINE vec as_number(mask yes) { return (vec)(yes & (mask)all(1)); }

INLINE vec square_root(vec x) {
#if defined(__AVX512F__)
    return _mm512_sqrt_ps(x);
#elif defined(__AVX__)
    return _mm256_sqrt_ps(x);
#else
    UNROLLED(i, LANES) x[i] = __builtin_sqrtf(x[i]);
    return x;
#endif
}

/* exp(x) = (1 + rest) * 2^power, where `rest` is accurate even when it is tiny. */
INLINE vec exp_rest(vec x, mask *power) {
    vec shifted = x * 1.44269504f + 12582912.f, whole = shifted - 12582912.f; /* adding 1.5 * 2^23 rounds to an integer */
    vec r = x - whole * 0.693359375f + whole * 2.12194440e-4f;                /* log(2), in two parts */
    *power = (mask)shifted - 0x4b400000;
    return r + r * r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040))))));
}

INLINE vec two_to(mask power) { return (vec)((power + 127) << 23); }

INLINE vec exponential(vec x) {
    mask power;
    vec rest = exp_rest(at_least(all(-105), at_most(all(89), x)), &power);
    return (1 + rest) * two_to(power >> 1) * two_to(power - (power >> 1)); /* in halves, to reach subnormals and infinity */
}

/* exp(-|x|) - 1 */
INLINE vec decay_less_one(vec x) {
    mask power;
    vec rest = exp_rest(-at_most(all(20), magnitude(x)), &power), scale = two_to(power);
    return rest * scale + (scale - 1);
}

INLINE vec hyperbolic_tangent(vec x) {
    vec less_one = decay_less_one(2 * x);
    return (vec)((mask)magnitude(less_one / (less_one + 2)) | ((mask)x & INT32_MIN));
}

INLINE vec logarithm(vec x) {
    mask tiny = x < 0x1p-126f, bits = (mask)choose(tiny, x * 0x1p23f, x);
    mask power = (bits - 0x3f3504f3) >> 23; /* what is left lies between the roots of 1/2 and of 2 */
    vec rest = (vec)(bits - (power << 23)), s = (rest - 1) / (rest + 1), q = s * s;
    vec series = 2 * s + 2 * s * q * (1.f / 3 + q * (1.f / 5 + q * (1.f / 7 + q * (1.f / 9))));
    vec result = __builtin_convertvector(power - (tiny & 23), vec) * 0.693147181f + series;
    vec otherwise = choose(x == 0, all(-__builtin_inff()), choose(x < 0, all(__builtin_nanf("")), x));
    return choose((x > 0) & (x < __builtin_inff()), result, otherwise);
}

INLINE vec log_of_one_plus(vec x) {
    vec sum = 1 + x; /* the quotient makes up for its rounding */
    return choose((sum == 1) | (x == __builtin_inff()), x, logarithm(sum) * (x / (sum - 1)));
}

/* The share of a normal distribution below x, by formula 7.1.26 of Abramowitz and Stegun. */
INLINE vec normal_share(vec x) {
    vec t = 1 / (1 + 0.231641888f * magnitude(x));
    vec series = t * (0.127414796f + t * (-0.142248368f + t * (0.710706871f + t * (-0.726576013f + t * 0.530702715f))));
    vec tail = choose(magnitude(x) > 10, all(0), series * exponential(-0.5f * at_most(all(100), x * x)));
    return choose(x < 0, tail, 1 - tail);
}

/* Near zero the share would lose its digits beside one half, so Taylor's series serves there. */
INLINE vec error_function(vec x) {
    vec q = x * x, series = 1 + q * (-1.f / 3 + q * (1.f / 10 + q * (-1.f / 42 + q * (1.f / 216 + q * (-1.f / 1320)))));
    return choose(magnitude(x) < 0.5f, 1.12837917f * x * series, 2 * normal_share(1.41421356f * x) - 1);
}
