// The softmax loss of a chunk's rows, and its gradient with respect to their scores.

// Returns e^x for x <= 0, which is exactly 0 below -88. NaN stays NaN.
TKD_INLINE Vec exponential(Vec x) {
    const Vec power = larger(splat(-127), x * splat(1.44269504f));
    // Adding 1.5 * 2^23 rounds a float to a whole number, which then stands in its lowest bits.
    const Vec rounder = splat(12582912.0f + 127), rounded = power + rounder;
    const Vec rest = (power - (rounded - rounder)) * splat(0.693147181f);
    Vec series = splat(1.0f / 720);
    TKD_UNROLLED for (const float term : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) series =
        multiply_add(series, rest, splat(term));
    return series * low_bits_as_exponent(rounded);
}

// Replaces `scores` and `own` by their gradients, adds each column's to `column_sums`, and returns the loss.
//
// `offsets` are added to each row's scores, and are minus infinity in the padding. Each pass treats several rows before
// the next pass begins. A pass ends in a long chain of dependent instructions, and the CPU overlaps those of the rows.
TKD_INLINE double softmax(const Objective& work, uint64_t first_row, const Matrix scores, const float* offsets,
                          OwnCandidates* own, float* column_sums) {
    const uint32_t width = uint32_t(scores.columns);
    const uint32_t together = width > 256 ? 4 : kLineFloats;
    double loss = 0;
    for (uint32_t start = 0; start < scores.rows; start += together, own += together) {
        const uint32_t count = std::min(together, uint32_t(scores.rows) - start);
        float tops[kLineFloats] = {}, sums[kLineFloats] = {}, answers[kLineFloats] = {}, givens[kLineFloats] = {};
        for (uint32_t i = 0; i < count; ++i) {
            float* const row = scores[start + i];
            const uint8_t* const is_true = work.batch.is_true + (first_row + start + i) * width;
            Vec top = larger(splat(own[i].answer), splat(own[i].given));
            for (uint32_t j = 0; j < width; j += kLanes) {
                const Vec score = masked(load(row + j) + load(offsets + j), is_true + j, width - j);
                store(row + j, score);
                top = larger(top, score);
            }
            tops[i] = highest(top);
            answers[i] = own[i].answer - tops[i], givens[i] = own[i].given - tops[i];
        }
        for (uint32_t i = 0; i < count; ++i) {
            float* const row = scores[start + i];
            Vec sum = splat(0);
            for (uint32_t j = 0; j < width; j += kLanes) {
                const Vec share = exponential(load(row + j) - splat(tops[i]));
                store(row + j, share);
                sum = sum + share;
            }
            sums[i] = total(sum);
        }
        float of_answers[kLineFloats], of_givens[kLineFloats];
        for (uint32_t i = 0; i < kLineFloats; i += kLanes) {
            store(of_answers + i, exponential(load(answers + i)));
            store(of_givens + i, exponential(load(givens + i)));
        }
        for (uint32_t i = 0; i < count; ++i) {
            const float weight = work.weight(first_row + start + i), rivals = sums[i] + of_givens[i];
            const float sum = rivals + of_answers[i], factor = weight / sum;
            loss += weight * (std::log(sum) - answers[i]);
            own[i] = {-factor * rivals, factor * of_givens[i]};
            sums[i] = factor;
        }
        for (uint32_t i = 0; i < count; ++i) {
            float* const row = scores[start + i];
            for (uint32_t j = 0; j < width; j += kLanes) {
                const Vec gradient = load(row + j) * splat(sums[i]);
                store(row + j, gradient);
                if (column_sums) store(column_sums + j, load(column_sums + j) + gradient);
            }
        }
    }
    return loss;
}
