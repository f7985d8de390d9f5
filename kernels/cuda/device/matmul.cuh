// plan.MatMul and plan.BatchMatMul: c[batch, m, n] = a[batch, m, depth] x b[batch, depth, n],
// and an epilogue.
#pragma once
#include "columnsums.cuh"
#include "product.cuh"
#include "round.cuh"

// The epilogue adds bias[n], applies an activation, and applies the gradient of the
// activation whose output was activated[m, n]. Each part is optional.
#define EPILOGUE_PARAMS const float *bias, const float *activated, int activation, int activation_grad
#define EPILOGUE_ARGS bias, activated, activation, activation_grad

// An operand that is a matrix in memory. Each thread moves a patch of 4 x 4 values of each slice.
template <unsigned Lines, unsigned Depth>
struct MatrixOperand : SliceMover<Lines, Depth, 4> {
  using Mover = SliceMover<Lines, Depth, 4>;
  using Mover::held;  // the patch, as it lies in memory
  static_assert(Lines * Depth == 16 * kProductThreads);

  const float* matrix;
  bool along_k;         // The matrix is [lines, depth], and not [depth, lines].
  unsigned rows, cols;  // of the matrix
  unsigned top, left;   // of the patch in the first slice
  bool by_quads;
  int dropped_bits;  // by the precision

  __device__ MatrixOperand(const float* matrix, bool along_k, unsigned lines, unsigned depth, unsigned first_line,
                           unsigned first_k, int dropped_bits)
      : Mover(along_k), matrix(kept_whole(matrix)), along_k(along_k), dropped_bits(dropped_bits) {
    unsigned line = first_line + 4 * this->quad;
    unsigned k = first_k + this->k_of(0);
    rows = along_k ? lines : depth;
    cols = along_k ? depth : lines;
    top = along_k ? line : k;
    left = along_k ? k : line;
    by_quads = holds_quads(matrix, cols);
  }

  __device__ void fetch(unsigned k) {
    unsigned row = along_k ? top : top + k;
    unsigned col = along_k ? left + k : left;
    auto start_of_row = [&](unsigned i) { return min(row + i, rows - 1) * cols; };
    if (by_quads) {
#pragma unroll
      for (unsigned i = 0; i < 4; i++) held[i] = load_aligned_quad(matrix + (start_of_row(i) + min(col, cols - 4)));
      return;
    }
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
#pragma unroll
      for (unsigned j = 0; j < 4; j++) held[i][j] = __ldg(kept_whole(matrix + start_of_row(i)) + min(col + j, cols - 1));
    }
  }

  __device__ void put(Quad* slice) {
    if (dropped_bits) {
#pragma unroll
      for (unsigned i = 0; i < 16; i++) held[i / 4][i % 4] = round_value(held[i / 4][i % 4], dropped_bits);
    }
    if (!along_k) return Mover::put(slice);
#pragma unroll
    for (unsigned j = 0; j < 4; j++) slice[this->place_of(j)] = quad_of([&](int i) { return held[i][j]; });
  }
};

// There is a block for each tile of each product, and then some for the column sums, if any.
//
// If a product has few tiles and a great depth, it is cut into `splits` products of split_depth,
// which is then a whole number of slices. c is then [batch, splits, m, n], and finish_product follows.
#define MATMUL_PARAMS                                                                                         \
  float *c, const float *a, const float *b, unsigned m, unsigned n, unsigned depth, int trans_a, int trans_b, \
      int dropped_bits, unsigned product_blocks, Divisor tiles, Divisor tiles_across, Divisor splits,         \
      unsigned split_depth, EPILOGUE_PARAMS, COLUMN_SUMS_PARAMS
#define MATMUL_ARGS                                                                                               \
  c, a, b, m, n, depth, trans_a, trans_b, dropped_bits, product_blocks, tiles, tiles_across, splits, split_depth, \
      EPILOGUE_ARGS, COLUMN_SUMS_ARGS

template <typename Tile, typename Operand>
__device__ inline void matmul(ProductMemory<Operand, Operand>& shared, MATMUL_PARAMS) {
  if (blockIdx.x >= product_blocks) return sum_columns(blockIdx.x - product_blocks, &shared.tiles[0][0], COLUMN_SUMS_ARGS);

  auto [result, tile] = divide(blockIdx.x, tiles);
  auto [item, split] = divide(result, splits);
  Division place = divide(tile, tiles_across);
  unsigned top = place.quotient * Tile::kRows;
  unsigned left = place.remainder * Tile::kCols;
  unsigned first_k = split * split_depth;
  a += item * m * depth;
  b += item * depth * n;
  c += result * m * n;
  Operand rows(a, !trans_a, m, depth, top, first_k, dropped_bits);
  Operand cols(b, trans_b, n, depth, left, first_k, dropped_bits);

  unsigned col = left + 4 * Tile::stored_quad();
  auto store = [&](unsigned row, Quad values) {
    if (col >= n) return;
    unsigned start = (top + row) * n;
    if (bias) add_quad(values, load_quad(bias + col, n - col));
    activate_quad(activation, values);
    if (activation_grad) {
      Quad outputs = load_quad(activated + (start + col), n - col);
#pragma unroll
      for (unsigned i = 0; i < 4; i++) values[i] = activate_backward(activation_grad, values[i], outputs[i]);
    }
    store_quad(c + (start + col), n - col, values);
  };
  product<Tile>(shared, rows, cols, m - top, min(split_depth, depth - first_k), store);
}

#define MATMUL(side, slice_depth)                                   \
  PRODUCT_KERNEL(matmul_##side##x##side, MATMUL_PARAMS) {           \
    using Operand = MatrixOperand<side, slice_depth>;               \
    __shared__ ProductMemory<Operand, Operand> shared;              \
    matmul<Tile<side, side, slice_depth>>(shared, MATMUL_ARGS);     \
  }

MATMUL(64, 32)
MATMUL(32, 64)
MATMUL(16, 128)

// Adds up parts[results, splits, size] into c[results, size], which has `count` values in rows of n, and
// applies the epilogue. There is a thread for each value. With one split, parts may be c itself.
KERNEL(finish_product, float* c, const float* parts, unsigned count, Divisor size, unsigned splits, Divisor n,
       EPILOGUE_PARAMS) {
  if (global_index() >= count) return;
  unsigned i = global_index();
  auto [result, place] = divide(i, size);
  const float* part = parts + (result * splits * size.value + place);
  float value = part[0];
#pragma unroll 8
  for (unsigned split = 1; split < splits; split++) value += part[split * size.value];
  if (bias) value += bias[divide(i, n).remainder];
  value = activate(activation, value);
  c[i] = activation_grad ? activate_backward(activation_grad, value, activated[i]) : value;
}
