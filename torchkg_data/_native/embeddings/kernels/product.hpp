// Matrix products of the sizes that a chunk has. The right factor and the result have rows of whole vectors.
//
// Each element is one sum in ascending order, wherever its tile lies, so no partition of the work changes a bit.

// The left factor, whose element (i, k) is at data[i * row_step + k * depth_step].
struct LeftFactor {
    const float* data;
    uint64_t row_step, depth_step;
};

TKD_INLINE LeftFactor as_it_is(const Matrix& matrix) { return {matrix.data, matrix.stride, 1}; }
TKD_INLINE LeftFactor transposed(const Matrix& matrix) { return {matrix.data, 1, matrix.stride}; }

// Computes kRows x kColumns vectors of the result in registers.
template <uint32_t kRows, uint32_t kColumns>
TKD_INLINE void multiply_tile(LeftFactor left, const Matrix& right, const Matrix& out, uint64_t row, uint64_t column) {
    Vec sums[kRows][kColumns];
    TKD_UNROLLED for (uint32_t i = 0; i < kRows; ++i) TKD_UNROLLED for (uint32_t j = 0; j < kColumns; ++j) sums[i][j] =
        splat(0);
    const float *a = left.data + row * left.row_step, *b = right.data + column;
    for (uint64_t k = right.rows; k; --k, a += left.depth_step, b += right.stride) {
        Vec across[kColumns];
        TKD_UNROLLED for (uint32_t j = 0; j < kColumns; ++j) across[j] = load(b + j * kLanes);
        TKD_UNROLLED for (uint32_t i = 0; i < kRows; ++i) {
            const Vec factor = splat(a[i * left.row_step]);
            TKD_UNROLLED for (uint32_t j = 0; j < kColumns; ++j) sums[i][j] =
                multiply_add(factor, across[j], sums[i][j]);
        }
    }
    TKD_UNROLLED for (uint32_t i = 0; i < kRows; ++i) TKD_UNROLLED for (uint32_t j = 0; j < kColumns; ++j)
        store(out[row + i] + column + j * kLanes, sums[i][j]);
}

// Computes the result's columns from `column` on, in panels of kColumns vectors, and then in narrower ones.
template <uint32_t kColumns = kTileColumns>
void multiply(const LeftFactor left, const Matrix right, const Matrix out, uint64_t column = 0) {
    constexpr uint32_t kRows = kColumns == kTileColumns ? 6 : 8;
    for (; column + (kColumns - 1) * kLanes < out.columns; column += kColumns * kLanes) {
        uint64_t row = 0;
        for (; row + kRows <= out.rows; row += kRows) multiply_tile<kRows, kColumns>(left, right, out, row, column);
        for (; row + 2 <= out.rows; row += 2) multiply_tile<2, kColumns>(left, right, out, row, column);
        if (row < out.rows) multiply_tile<1, kColumns>(left, right, out, row, column);
    }
    if constexpr (kColumns > 1) multiply<kColumns - 1>(left, right, out, column);
}

// Writes the transpose of `from`, and pads its rows with zeros to whole vectors.
inline void transpose(const Matrix from, const Matrix to) {
    for (uint64_t row = 0; row < from.rows; row += kLanes) {
        for (uint32_t column = 0; column < from.columns; column += kLanes) {
            const uint32_t left = uint32_t(from.columns) - column;
            Vec square[kLanes], zipped[kLanes];
            TKD_UNROLLED for (uint32_t i = 0; i < kLanes; ++i) square[i] =
                row + i < from.rows ? load(from[row + i] + column, left) : splat(0);
            // Each perfect shuffle moves one bit of an element's row number into its column number.
            TKD_UNROLLED for (uint32_t bit = 1; bit < kLanes; bit *= 2) {
                TKD_UNROLLED for (uint32_t i = 0; i < kLanes / 2; ++i) {
                    zipped[2 * i] = zip_low(square[i], square[i + kLanes / 2]);
                    zipped[2 * i + 1] = zip_high(square[i], square[i + kLanes / 2]);
                }
                TKD_UNROLLED for (uint32_t i = 0; i < kLanes; ++i) square[i] = zipped[i];
            }
            TKD_UNROLLED for (uint32_t i = 0; i < kLanes; ++i) if (i < left) store(to[column + i] + row, square[i]);
        }
    }
}

inline void score_block(const Scoring& work, uint64_t first, uint32_t count, Lane& lane) {
    constexpr uint64_t kQueries = 48;  // Their scores are copied out while they are in the cache.
    const Matrix columns = lane.transposed.matrix(work.entities.columns, count);
    transpose(work.entities.part(first, count), columns);
    for (uint64_t start = 0; start < work.queries.rows; start += kQueries) {
        const Matrix scores = lane.scores.matrix(std::min(+kQueries, work.queries.rows - start), count);
        multiply(as_it_is(work.queries.part(start, scores.rows)), columns, scores);
        for (uint64_t i = 0; i < scores.rows; ++i)
            for (uint32_t j = 0; j < count; j += kLanes)
                store(work.scores[start + i] + first + j, load(scores[i] + j) + load(work.bias + first + j, count - j),
                      count - j);
    }
}
