// The tiled product on which matrix products and convolutions are built.
//
// A block computes one tile of C[m, n] = A[m, depth] x B[depth, n]. It moves A and B through
// shared memory in slices of the depth, and fetches the next slice while it multiplies one.
// Each thread keeps 8 x 4 sums in registers. A small tile needs fewer threads than the block
// has, so they form teams. Each team sums a share of the depth, and the teams' sums are then
// added in order. So the order of every sum depends only on the shapes.
//
// A line is a row of A or a column of B. Past the last line, or the end of the depth, an
// operand repeats values from within. Those are never used, and need no test to be read.
#pragma once
#include "activation.cuh"
#include "alignedquads.cuh"

constexpr unsigned kProductThreads = 128;
constexpr unsigned kThreadRows = 8;  // A thread has a Quad of sums in each.

#define PRODUCT_KERNEL(...) SIZED_KERNEL(kProductThreads, 3, __VA_ARGS__)  // of at most 168 registers

// The shape of a block's work. tiles.go lists the same shapes.
template <unsigned Rows, unsigned Cols, unsigned SliceDepth>
struct Tile {
  static constexpr unsigned kRows = Rows;
  static constexpr unsigned kCols = Cols;
  static constexpr unsigned kDepth = SliceDepth;
  static constexpr unsigned kQuadsAcross = Cols / 4;
  static constexpr unsigned kThreadsDown = Rows / kThreadRows;
  static constexpr unsigned kTeamSize = kThreadsDown * kQuadsAcross;
  static constexpr unsigned kTeams = kProductThreads / kTeamSize;

  // The Quad of each row of the tile that this thread is given to store.
  __device__ static unsigned stored_quad() { return threadIdx.x % kQuadsAcross; }
};

// One thread's part in moving a slice[Depth, Lines] of an operand, through its registers. It
// holds one Quad of lines at several values of k, which come in runs of Run.
template <unsigned Lines, unsigned Depth, unsigned Run>
struct SliceMover {
  static constexpr unsigned kAcross = Lines / 4;
  static constexpr unsigned kRuns = Depth / Run;
  static constexpr unsigned kDown = kProductThreads / kAcross < kRuns ? kProductThreads / kAcross : kRuns;
  static constexpr unsigned kHeld = Depth / kDown;
  static constexpr unsigned kSliceQuads = Depth * kAcross + kRuns;

  unsigned quad, first_run;
  Quad held[kHeld];

  // along_k says which way the operand is contiguous, so that neighbouring threads read
  // neighbouring addresses.
  __device__ explicit SliceMover(bool along_k)
      : quad(along_k ? threadIdx.x / kDown : threadIdx.x % kAcross),
        first_run(along_k ? threadIdx.x % kDown : threadIdx.x / kAcross) {}

  // A very small slice leaves some threads with nothing to move.
  __device__ static bool has_work() { return kAcross * kDown == kProductThreads || threadIdx.x < kAcross * kDown; }

  // The place in the slice's depth of held[j].
  __device__ unsigned k_of(unsigned j) const { return (first_run + j / Run * kDown) * Run + j % Run; }

  // Where the lines at k start in shared memory. A spare Quad follows each run, so that
  // threads with neighbouring runs write to different banks.
  __device__ static unsigned start_of(unsigned k) { return k * kAcross + k / Run; }

  // Where held[j] belongs in shared memory.
  __device__ unsigned place_of(unsigned j) const {
    return first_run * start_of(Run) + quad + start_of(j / Run * kDown * Run + j % Run);
  }

  __device__ void put(Quad* slice) const {
    if (!has_work()) return;
#pragma unroll
    for (unsigned j = 0; j < kHeld; j++) slice[place_of(j)] = held[j];
  }
};

// One thread's sums. Its rows are two runs of four, half a tile apart.
template <typename Tile>
struct ThreadSums {
  // Shared memory serves Quads to eight threads at a time, so those lie side by side.
  static constexpr unsigned kAbreast = Tile::kQuadsAcross < 8 ? Tile::kQuadsAcross : 8;

  unsigned team = threadIdx.x / Tile::kTeamSize;
  unsigned y = threadIdx.x / kAbreast % Tile::kThreadsDown;
  unsigned x = threadIdx.x % Tile::kTeamSize / (kAbreast * Tile::kThreadsDown) * kAbreast + threadIdx.x % kAbreast;
  Quad sums[kThreadRows] = {};

  // Adds the terms of one k, given the tile's rows of A and its columns of B there.
  __device__ void add_terms(const Quad* rows, const Quad* cols) {
    Quad upper = rows[y];
    Quad lower = rows[y + Tile::kThreadsDown];
    Quad across = cols[x];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      multiply_add(sums[i], upper[i], across);
      multiply_add(sums[4 + i], lower[i], across);
    }
  }

  // Writes the sums to their places in tiles[team, row, quad].
  __device__ void put(Quad* tiles) const {
#pragma unroll
    for (unsigned i = 0; i < kThreadRows; i++) {
      unsigned row = i / 4 * (Tile::kRows / 2) + 4 * y + i % 4;
      tiles[(team * Tile::kRows + row) * Tile::kQuadsAcross + x] = sums[i];
    }
  }
};

// The shared memory of a product. It first holds a slice of each operand, and then every thread's sums.
template <typename A, typename B>
union ProductMemory {
  struct {
    Quad a[A::kSliceQuads];
    Quad b[B::kSliceQuads];
  } slices;
  Quad tiles[kProductThreads * kThreadRows];
};

// Adds the terms of the first `count` values of k in the slices.
template <typename Tile, typename A, typename B>
__device__ inline void multiply_slices(ThreadSums<Tile>& mine, const ProductMemory<A, B>& shared, unsigned count) {
  constexpr unsigned kShare = Tile::kDepth / Tile::kTeams;
  constexpr unsigned kUnrolled = kShare < 16 ? kShare : 16;
  if (count >= Tile::kDepth) {
    const Quad* rows = shared.slices.a + mine.team * A::start_of(kShare);
    const Quad* cols = shared.slices.b + mine.team * B::start_of(kShare);
#pragma unroll 1
    for (unsigned done = 0; done < kShare; done += kUnrolled) {
#pragma unroll
      for (unsigned k = 0; k < kUnrolled; k++) mine.add_terms(rows + A::start_of(k), cols + B::start_of(k));
      rows += A::start_of(kUnrolled);
      cols += B::start_of(kUnrolled);
    }
    return;
  }
#pragma unroll 1
  for (unsigned k = mine.team; k < count; k += Tile::kTeams) {
    mine.add_terms(shared.slices.a + A::start_of(k), shared.slices.b + B::start_of(k));
  }
}

// Computes a tile. The operands are SliceMovers whose fetch(k) reads the slice that starts at k.
// store(row, sums) is given Tile::stored_quad() of some of the tile's first `rows` rows.
template <typename Tile, typename A, typename B, typename Store>
__device__ inline void product(ProductMemory<A, B>& shared, A& a, B& b, unsigned rows, unsigned depth, Store store) {
  ThreadSums<Tile> mine;
  if (depth > 0) {
    a.fetch(0);
    b.fetch(0);
  }
#pragma unroll 1
  for (unsigned k = 0; k < depth; k += Tile::kDepth) {
    a.put(shared.slices.a);
    b.put(shared.slices.b);
    __syncthreads();
    if (k + Tile::kDepth < depth) {
      a.fetch(k + Tile::kDepth);
      b.fetch(k + Tile::kDepth);
    }
    multiply_slices(mine, shared, depth - k);
    __syncthreads();
  }

  mine.put(shared.tiles);
  __syncthreads();
  constexpr unsigned kTileQuads = Tile::kRows * Tile::kQuadsAcross;
  unsigned end = min(rows, Tile::kRows) * Tile::kQuadsAcross;
#pragma unroll 1
  for (unsigned at = threadIdx.x; at < end; at += kProductThreads) {
    Quad sums = shared.tiles[at];
#pragma unroll
    for (unsigned team = 1; team < Tile::kTeams; team++) add_quad(sums, shared.tiles[team * kTileQuads + at]);
    store(at / Tile::kQuadsAcross, sums);
  }
}

__device__ inline void activate_quad(int activation, Quad& values) {
  if (!activation) return;
#pragma unroll
  for (int i = 0; i < 4; i++) values[i] = activate(activation, values[i]);
}
