/* One image of bytes with its channels last. These give the very bytes that the operators' code in torch gives. */

/* Two taps along each axis, in fixed point, rounded as OpenCV does. Positions and weights are [tap][new size]. */
void blend_pixels(const uint8_t *from, size step, const size *rows, const int32_t *down, size height, const size *columns,
                  const int32_t *across, size width, int32_t *lines, uint8_t *restrict to) {
    size held[2] = {-1, -1};
    EACH(y, height) {
        EACH(tap, 2) {
            size row = rows[tap * height + y];
            const uint8_t *source = from + row * step;
            int32_t *restrict line = lines + row % 2 * width;
            if (held[row % 2] != row) EACH(x, width) line[x] = (source[columns[x]] * across[x] + source[columns[width + x]] * across[width + x]) >> 4;
            held[row % 2] = row;
        }
        const int32_t *above = lines + rows[y] % 2 * width, *below = lines + rows[height + y] % 2 * width, first = down[y], second = down[height + y];
        EACH(x, width) to[y * width + x] = ((above[x] * first >> 16) + (below[x] * second >> 16) + 2) >> 2;
    }
}

INLINE uint8_t as_byte(float value) { return value > 0 ? value < 255 ? value : 255 : 0; }

/* RGB: each value times `factor`, plus its pixel's blue times `of_blue`, plus its channel's shift. */
void recolour_pixels(const uint8_t *from, size pixels, double factor, double of_blue, double red, double green, double blue, uint8_t *restrict to) {
    float scaled[256], greys[256], shifts[3] = {red, green, blue};
    EACH(i, 256) scaled[i] = i * (float)factor, greys[i] = i * (float)of_blue;
    if (of_blue) {
        EACH(at, pixels) UNROLLED(c, 3) to[3 * at + c] = as_byte(scaled[from[3 * at + c]] + greys[from[3 * at + 2]] + shifts[c]);
        return;
    }
    uint8_t results[3][256];
    EACH(c, 3) EACH(i, 256) results[c][i] = as_byte(scaled[i] + shifts[c]);
    EACH(at, pixels) UNROLLED(c, 3) to[3 * at + c] = results[c][from[3 * at + c]];
}

void sum_pixels(const uint8_t *from, size pixels, size *sums) {
    size own[3] = {0};
    EACH(at, pixels) UNROLLED(c, 3) own[c] += from[3 * at + c];
    EACH(c, 3) sums[c] = own[c];
}
