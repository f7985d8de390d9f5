// The small matrices from which attention is built, and their products.
#pragma once
#include "alignedquads.cuh"

constexpr unsigned kPatchThreads = 64;  // in a block
constexpr unsigned kPatchSide = 32;
constexpr unsigned kPatchQuads = kPatchSide / 4;  // in a row, which has a thread for each

// A patch is a matrix of 32 x 32 values. This is one in shared memory. The spare Quad puts
// neighbouring rows in different banks.
using SharedPatch = Quad[kPatchSide][kPatchQuads + 1];

// A thread's part of a patch is four values in each of the rows patch_row(0) to patch_row(3).
// If the columns are the values of vectors, it has the Quad patch_lane(). If they are places,
// it has the columns patch_col(0) to patch_col(3).
struct Patch {
  Quad rows[4];
};

__device__ inline unsigned patch_lane() { return threadIdx.x % kPatchQuads; }
__device__ inline unsigned patch_row(unsigned i) { return threadIdx.x / kPatchQuads + i * kPatchQuads; }
__device__ inline unsigned patch_col(unsigned j) { return patch_lane() + j * kPatchQuads; }

// Combines the values of the threads that share a row, and gives each the result.
template <typename Combine>
__device__ inline float across_row(float value, Combine combine) {
#pragma unroll
  for (unsigned flipped = 1; flipped < kPatchQuads; flipped *= 2) value = combine(value, __shfl_xor_sync(~0u, value, flipped));
  return value;
}

__device__ inline float sum_across_row(float value) {
  return across_row(value, [](float a, float b) { return a + b; });
}

// The queries, keys, values or outputs of one head: a vector of `size` for each of `length` places.
template <typename Float>
struct Vectors {
  Float* first;
  unsigned stride, length, size;

  __device__ Vectors for_reading() const { return {kept_whole(first), stride, length, size}; }

  // Reads a chunk of the vectors of 32 places. Past the last place it repeats that one, and
  // past the end of a vector it has zeros.
  __device__ Patch fetch(unsigned first_place, unsigned chunk) const {
    Patch patch = {};
    unsigned col = chunk * kPatchSide + 4 * patch_lane();
    auto start_of = [&](unsigned i) { return min(first_place + patch_row(i), length - 1) * stride + col; };
    if (col >= size) return patch;
    if (holds_quads(first, size)) {
#pragma unroll
      for (unsigned i = 0; i < 4; i++) patch.rows[i] = load_aligned_quad(first + start_of(i));
      return patch;
    }
#pragma unroll
    for (unsigned i = 0; i < 16; i++) {
      if (col + i % 4 < size) patch.rows[i / 4][i % 4] = __ldg(first + start_of(i / 4) + i % 4);
    }
    return patch;
  }

  __device__ void store(unsigned first_place, unsigned chunk, const Patch& patch) const {
    unsigned col = chunk * kPatchSide + 4 * patch_lane();
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      unsigned place = first_place + patch_row(i);
      if (place < length && col < size) store_quad(first + (place * stride + col), size - col, patch.rows[i]);
    }
  }
};

// The two products of patches, and the shared memory through which their operands pass.
// Every thread of the block must make the same calls.
struct PatchProducts {
  SharedPatch left, right;

  // Returns the dot products of 32 vectors of a, for the rows, with 32 of b, for the columns.
  __device__ Patch dots(const Vectors<const float>& a, unsigned first_row, const Vectors<const float>& b, unsigned first_col) {
    Patch sums = {};
#pragma unroll 1
    for (unsigned chunk = 0; chunk * kPatchSide < a.size; chunk++) {
      Patch of_a = a.fetch(first_row, chunk);
      Patch of_b = b.fetch(first_col, chunk);
      __syncthreads();
      put(left, of_a);
      put(right, of_b);
      __syncthreads();
      unsigned count = min(a.size - chunk * kPatchSide, kPatchSide);
#pragma unroll 1
      for (unsigned quad = 0; 4 * quad < count; quad += 2) {
        add_dots(sums, quad);
        add_dots(sums, quad + 1);
      }
    }
    return sums;
  }

  // Adds to each row of sums the vectors of 32 places, times that row of weights.
  template <unsigned Chunks>
  __device__ void add_weighted(Patch (&sums)[Chunks], const Patch& weights, const Patch (&vectors)[Chunks]) {
#pragma unroll
    for (unsigned chunk = 0; chunk < Chunks; chunk++) {
      __syncthreads();
      if (chunk == 0) put(left, weights);
      put(right, vectors[chunk]);
      __syncthreads();
#pragma unroll 1
      for (unsigned quad = 0; quad < kPatchQuads; quad += 2) {
        add_four_vectors(sums[chunk], quad);
        add_four_vectors(sums[chunk], quad + 1);
      }
    }
  }

 private:
  __device__ static void put(SharedPatch& to, const Patch& patch) {
#pragma unroll
    for (unsigned i = 0; i < 4; i++) to[patch_row(i)][patch_lane()] = patch.rows[i];
  }

  __device__ void add_dots(Patch& sums, unsigned quad) const {
    Patch of_cols;
#pragma unroll
    for (unsigned j = 0; j < 4; j++) of_cols.rows[j] = right[patch_col(j)][quad];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      Quad of_row = left[patch_row(i)][quad];
#pragma unroll
      for (unsigned term = 0; term < 16; term++) {
        unsigned d = term / 4, j = term % 4;
        sums.rows[i][j] = fmaf(of_row[d], of_cols.rows[j][d], sums.rows[i][j]);
      }
    }
  }

  // A thread's weights stay together, so Quad q of a row is for the places q, q + 8, q + 16 and q + 24.
  __device__ void add_four_vectors(Patch& sums, unsigned quad) const {
    Patch vectors;
#pragma unroll
    for (unsigned j = 0; j < 4; j++) vectors.rows[j] = right[quad + j * kPatchQuads][patch_lane()];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      Quad weights = left[patch_row(i)][quad];
#pragma unroll
      for (unsigned j = 0; j < 4; j++) multiply_add(sums.rows[i], weights[j], vectors.rows[j]);
    }
  }
};
