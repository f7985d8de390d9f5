// Tiled matrix products. The order of each sum depends only on the shapes.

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

// What follows a product, for the element at row * n + col.
#define EPILOGUE const float *bias, const float *gate_by, int activation, int gate
#define FINISH(sum, row, col) finish(sum, (row) * n + (col), col, bias, gate_by, activation, gate)

__device__ inline float finish(float sum, int at, int col, EPILOGUE) {
  float v = activate(activation, bias ? sum + bias[col] : sum);
  return gate ? apply_gate(gate, v, gate_by[at]) : v;
}

// Follows a product that cuBLAS made.
KERNEL(finish_product, float* c, int m, int n, EPILOGUE) {
  long long i = global_index();
  if (i < m * n) c[i] = FINISH(c[i], int(i) / n, int(i) % n);
}

#define OPERANDS float *c, const float *a, const float *b, int m, int n, int depth, int trans_a, int trans_b

KERNEL(matmul_64, OPERANDS, EPILOGUE) {
  __shared__ float slices[2][kDepth][64 + 1];
  product<64 / kSide>(
      blockIdx.x, m, n, depth, !trans_a, trans_b, slices,
      [=](int row, int k) { return a[trans_a ? k * m + row : row * depth + k]; },
      [=](int col, int k) { return b[trans_b ? col * depth + k : k * n + col]; },
      [=](int row, int col, float sum) { c[row * n + col] = FINISH(sum, row, col); });
}

constexpr int kDeep = 128;                          // the depth of matmul_16's slices
constexpr int kCarried = kDeep * kSide / kThreads;  // the values of a slice that one thread moves

// One thread's part in moving slices of an operand to shared memory, through registers.
struct Carrier {
  const float* from;
  bool along_k;
  unsigned first_line, lines, depth;
  float values[kCarried];

  __device__ unsigned line(int j) const { return along_k ? (j * kThreads + threadIdx.x) / kDeep : threadIdx.x % kSide; }
  __device__ unsigned level(int j) const { return along_k ? threadIdx.x % kDeep : (j * kThreads + threadIdx.x) / kSide; }

  __device__ void fetch(unsigned first_k) {
#pragma unroll
    for (int j = 0; j < kCarried; j++) {
      unsigned l = first_line + line(j), k = first_k + level(j);
      values[j] = l < lines && k < depth ? from[along_k ? l * depth + k : k * lines + l] : 0.0f;
    }
  }

  __device__ void put(float (*slice)[kSide + 1]) const {
#pragma unroll
    for (int j = 0; j < kCarried; j++) slice[level(j)][line(j)] = values[j];
  }
};

// A small product waits on memory's latency, not on arithmetic. So its slices are deep,
// the next is fetched while one is multiplied, and 16 teams share the depth: each
// has the whole 16 x 16 square, 4 x 4 to a thread, for every 16th k.
KERNEL(matmul_16, OPERANDS, EPILOGUE) {
  __shared__ float slices[2][kDeep][kSide + 1];
  __shared__ float partial[kSide][kThreads];
  unsigned across = (n + kSide - 1u) / kSide, top = blockIdx.x / across * kSide, left = blockIdx.x % across * kSide;
  unsigned team = threadIdx.x / kSide, y = threadIdx.x % kSide / 4, x = threadIdx.x % 4, end = depth;
  Carrier rows{a, !trans_a, top, unsigned(m), end, {}}, cols{b, trans_b != 0, left, unsigned(n), end, {}};
  float sums[4][4] = {};
  rows.fetch(0);
  cols.fetch(0);
  for (unsigned k = 0; k < end; k += kDeep) {
    rows.put(slices[0]);
    cols.put(slices[1]);
    __syncthreads();
    rows.fetch(k + kDeep);
    cols.fetch(k + kDeep);
    for (unsigned d = team; d < kDeep && k + d < end; d += kSide) {
#pragma unroll
      for (int i = 0; i < 16; i++) sums[i / 4][i % 4] = fmaf(slices[0][d][y + i / 4 * 4], slices[1][d][x + i % 4 * 4], sums[i / 4][i % 4]);
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 16; i++) partial[team][(y + i / 4 * 4) * kSide + x + i % 4 * 4] = sums[i / 4][i % 4];
  __syncthreads();
  float sum = 0;
  for (int t = 0; t < kSide; t++) sum += partial[t][threadIdx.x];
  unsigned row = top + threadIdx.x / kSide, col = left + threadIdx.x % kSide;
  if (row < unsigned(m) && col < unsigned(n)) c[row * n + col] = FINISH(sum, row, col);
}
