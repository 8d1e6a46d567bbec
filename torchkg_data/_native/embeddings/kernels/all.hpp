// The kernels of one CPU path. Each file uses the ones before it, so the order must stay.

// clang-format off
#include "embeddings/kernels/product.hpp"
#include "embeddings/kernels/softmax.hpp"
#include "embeddings/kernels/models.hpp"
#include "embeddings/kernels/chunk.hpp"
#include "embeddings/kernels/adagrad.hpp"
// clang-format on

constexpr Kernels kKernels = {learn_chunk, update_rows, score_block};
