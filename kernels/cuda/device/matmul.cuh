// Tiled matrix products. Each element is one chain of fmaf in order of k, so the
// tile size does not change its bits.

constexpr int kSide = 16;   // a block is kSide x kSide threads
constexpr int kDepth = 16;  // of the slices of A and B in shared memory

// The numbers are places in plan.Epilogues and plan.Gates, from 1.
__device__ inline float activate(int activation, float x) {
  switch (activation) {
    case 1: return f_relu(x, 0);
    case 2: return f_tanh(x, 0);
    case 3: return f_sigmoid(x, 0);
    case 4: return f_rectify(x, 0);
  }
  return x;
}

__device__ inline float apply_gate(int gate, float g, float y) {
  switch (gate) {
    case 1: return f_relu_grad(g, y);
    case 2: return f_tanh_grad(g, y);
    case 3: return f_sigmoid_grad(g, y);
  }
  return f_rectify_grad(g, y);
}

// Copies kDepth values of Tile lines, which are rows of A or columns of B, to shared
// memory, with zeros past the edges. along_k says which way the values are
// contiguous, so that neighbouring threads read neighbouring addresses.
template <int Tile, typename Read>
__device__ inline void stage(float (*slice)[Tile + 1], Read read, bool along_k, unsigned first_line, unsigned lines,
                             unsigned first_k, unsigned depth) {
  for (int i = threadIdx.x; i < Tile * kDepth; i += kThreads) {
    int l = along_k ? i / kDepth : i % Tile, d = along_k ? i % kDepth : i / Tile;
    slice[d][l] = first_line + l < lines && first_k + d < depth ? read(first_line + l, first_k + d) : 0.0f;
  }
}

// Computes one square of Each * kSide of an m x n product, of which a thread has
// Each x Each. a(row, k) and b(col, k) read the operands, and store(row, col, sum)
// takes the results. No tensor has 2^31 values, so an int can index any.
template <int Each, typename A, typename B, typename Store>
__device__ inline void product(unsigned square, unsigned m, unsigned n, unsigned depth, bool a_along_k, bool b_along_k,
                               float (*slices)[kDepth][Each * kSide + 1], A a, B b, Store store) {
  constexpr int kTile = Each * kSide;
  unsigned across = (n + kTile - 1) / kTile, top = square / across * kTile, left = square % across * kTile;
  int y = threadIdx.x / kSide, x = threadIdx.x % kSide;
  float sums[Each][Each] = {};
  for (unsigned k = 0; k < depth; k += kDepth) {
    stage<kTile>(slices[0], a, a_along_k, top, m, k, depth);
    stage<kTile>(slices[1], b, b_along_k, left, n, k, depth);
    __syncthreads();
#pragma unroll
    for (int d = 0; d < kDepth; d++)
      for (int i = 0; i < Each; i++)
        for (int j = 0; j < Each; j++)
          sums[i][j] = fmaf(slices[0][d][y + i * kSide], slices[1][d][x + j * kSide], sums[i][j]);
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < Each; i++) {
#pragma unroll
    for (int j = 0; j < Each; j++) {
      unsigned row = top + y + i * kSide, col = left + x + j * kSide;
      if (row < m && col < n) store(row, col, sums[i][j]);
    }
  }
}

#define MATMUL(tile)                                                                                       \
  KERNEL(matmul_##tile, float* c, const float* a, const float* b, const float* bias, const float* gate_by, \
         int m, int n, int depth, int trans_a, int trans_b, int activation, int gate) {                    \
    __shared__ float slices[2][kDepth][tile + 1];                                                          \
    product<tile / kSide>(                                                                                 \
        blockIdx.x, m, n, depth, !trans_a, trans_b, slices,                                                \
        [=](int row, int k) { return a[trans_a ? k * m + row : row * depth + k]; },                        \
        [=](int col, int k) { return b[trans_b ? col * depth + k : k * n + col]; },                        \
        [=](int row, int col, float sum) {                                                                 \
          float v = activate(activation, bias ? sum + bias[col] : sum);                                    \
          c[row * n + col] = gate ? apply_gate(gate, v, gate_by[row * n + col]) : v;                       \
        });                                                                                                \
  }

MATMUL(16)
MATMUL(64)
