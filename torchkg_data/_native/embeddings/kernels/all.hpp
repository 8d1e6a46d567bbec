// The kernels of one CPU path. Each file uses the ones before it.

#include "embeddings/kernels/adagrad.hpp"
#include "embeddings/kernels/chunk.hpp"
#include "embeddings/kernels/models.hpp"
#include "embeddings/kernels/product.hpp"
#include "embeddings/kernels/softmax.hpp"

constexpr Kernels kKernels = {learn_chunk, update_rows, score_block};
