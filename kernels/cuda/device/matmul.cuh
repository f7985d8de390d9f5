// Tiled matrix products. Each element is one chain of fmaf in order of k, so the
// tile size does not change its bits.

constexpr int kSide = 16;   // a block is kSide x kSide threads
constexpr int kDepth = 16;  // of the slices of A and B in shared memory

// The values of these match the epilogues in ops.go.
__device__ inline float activate(int activation, float x) {
  return activation == 1 ? f_relu(x, 0) : activation == 2 ? f_tanh(x, 0) : activation == 3 ? f_sigmoid(x, 0) : x;
}

__device__ inline float apply_gate(int gate, float g, float y) {
  return gate == 1 ? f_relu_grad(g, y) : gate == 2 ? f_tanh_grad(g, y) : f_sigmoid_grad(g, y);
}

// A Matrix has `count` lines of `depth` values: the rows of A, or the columns of B.
struct Matrix {
  const float* values;
  int count, depth;
  bool lines_contiguous;

  // Copies kDepth values of Tile lines to shared memory, with zeros past the edges.
  // Neighbouring threads read neighbouring addresses.
  template <int Tile>
  __device__ void stage(float (*slice)[Tile + 1], int first_line, long long first_k) const {
    for (int i = threadIdx.x; i < Tile * kDepth; i += kThreads) {
      int l = lines_contiguous ? i / kDepth : i % Tile;
      int d = lines_contiguous ? i % kDepth : i / Tile;
      long long line = (long long)first_line + l, k = first_k + d;
      bool inside = line < count && k < depth;
      slice[d][l] = inside ? values[lines_contiguous ? line * depth + k : k * count + line] : 0.0f;
    }
  }
};

struct Epilogue {
  const float *bias, *gate_by;
  int activation, gate;
};

// A block computes a square of Each * kSide, and a thread Each x Each of it.
template <int Each>
__device__ inline void product(float* c, Matrix a, Matrix b, Epilogue then, float (*slices)[kDepth][Each * kSide + 1]) {
  constexpr int kTile = Each * kSide;
  unsigned across = ((unsigned)b.count + kTile - 1) / kTile;
  int top = blockIdx.x / across * kTile, left = blockIdx.x % across * kTile;
  int y = threadIdx.x / kSide, x = threadIdx.x % kSide;
  float sums[Each][Each] = {};
  for (long long k = 0; k < a.depth; k += kDepth) {
    a.stage<kTile>(slices[0], top, k);
    b.stage<kTile>(slices[1], left, k);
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
      long long row = (long long)top + y + i * kSide, col = (long long)left + x + j * kSide, at = row * b.count + col;
      if (row >= a.count || col >= b.count) continue;
      float v = activate(then.activation, then.bias ? sums[i][j] + then.bias[col] : sums[i][j]);
      c[at] = then.gate ? apply_gate(then.gate, v, then.gate_by[at]) : v;
    }
  }
}

#define MATMUL(tile)                                                                                         \
  KERNEL(matmul_##tile, float* c, const float* a, const float* b, const float* bias, const float* gate_by,   \
         int m, int n, int k, int trans_a, int trans_b, int activation, int gate) {                          \
    __shared__ float slices[2][kDepth][tile + 1];                                                            \
    product<tile / kSide>(c, {a, m, k, !trans_a}, {b, n, k, trans_b != 0}, {bias, gate_by, activation, gate}, \
                          slices);                                                                           \
  }

MATMUL(16)
MATMUL(64)
