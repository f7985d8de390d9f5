// plan.Conv. Each pass is a product of a plain operand, which gives the rows, by patches of
// images. The patches are read straight from the images, so the matrix that im2col would make
// is never stored. All the geometry is in two tables, which convtables.go makes and explains.
// With an entry d for the depth and an entry e for the column,
//
//   out[row * out_stride + e.other] = the sum over d of plain[row * plain_stride + d.other] x images[e.image + d.image]
#pragma once
#include "product.cuh"

// A window or a tap.
struct alignas(16) ConvEntry {
  int image;       // Its part of an offset in the images.
  unsigned edges;  // Its part of the test for padding.
  unsigned other;  // Its part of an offset in the plain operand, or in the result.
};

// Some columns of a product, over some of its depth. Each is a range of a table.
struct alignas(16) ConvJob {
  unsigned first_col, cols;
  unsigned first_k, depth;
  unsigned out_offset;
  unsigned padding_bits;  // One of these is set in the sum of two entries' edges if they meet in the padding.
};

#define CONV_TABLE_PARAMS const ConvJob *jobs, const ConvEntry *col_table, const ConvEntry *depth_table

// A row or a column of the patches. Its start may lie outside the images, in their padding.
struct PatchLine {
  const float* start;
  unsigned edges;

  __device__ static PatchLine of(const float* images, const ConvEntry& entry) {
    return {kept_whole(images + entry.image), entry.edges};
  }

  // The value where this line meets that of an entry of the other table.
  __device__ float at(const ConvEntry& entry, unsigned padding_bits) const {
    return (edges + entry.edges) & padding_bits ? 0.0f : __ldg(start + entry.image);
  }
};

// The filters, or for their gradient that of the output.
template <unsigned Lines, unsigned Depth>
struct PlainOperand : SliceMover<Lines, Depth, 1> {
  using Mover = SliceMover<Lines, Depth, 1>;
  const ConvEntry* depth_entries;
  const float* row_starts[4];

  __device__ PlainOperand(const float* plain, unsigned stride, unsigned top, unsigned rows, const ConvEntry* depth_entries)
      : Mover(true), depth_entries(depth_entries + this->k_of(0)) {
#pragma unroll
    for (unsigned i = 0; i < 4; i++) row_starts[i] = kept_whole(plain + min(top + 4 * this->quad + i, rows - 1) * stride);
  }

  __device__ void fetch(unsigned k) {
    if (!Mover::has_work()) return;
#pragma unroll
    for (unsigned j = 0; j < Mover::kHeld; j++) {
      unsigned offset = (depth_entries + k)[j * Mover::kDown].other;
#pragma unroll
      for (unsigned i = 0; i < 4; i++) this->held[j][i] = __ldg(row_starts[i] + offset);
    }
  }
};

// The columns in a Quad are a quarter of a tile apart, so that neighbouring threads have
// neighbouring columns, both to read and to store.
template <unsigned Cols>
__device__ inline unsigned column_of(unsigned quad, unsigned i) {
  return quad + i * (Cols / 4);
}

template <unsigned Lines, unsigned Depth>
struct PatchOperand : SliceMover<Lines, Depth, 1> {
  using Mover = SliceMover<Lines, Depth, 1>;
  static_assert(Lines * Depth >= 4 * kProductThreads, "every thread has work");
  const ConvEntry* depth_entries;
  unsigned padding_bits;
  PatchLine cols[4];

  __device__ PatchOperand(const float* images, bool along_k, const ConvJob& job, const ConvEntry* col_table,
                          const ConvEntry* depth_entries)
      : Mover(along_k), depth_entries(depth_entries + this->k_of(0)), padding_bits(job.padding_bits) {
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      cols[i] = PatchLine::of(images, col_table[job.first_col + min(column_of<Lines>(this->quad, i), job.cols - 1)]);
    }
  }

  __device__ void fetch(unsigned k) {
#pragma unroll
    for (unsigned j = 0; j < Mover::kHeld; j++) {
      ConvEntry entry = (depth_entries + k)[j * Mover::kDown];
#pragma unroll
      for (unsigned i = 0; i < 4; i++) this->held[j][i] = cols[i].at(entry, padding_bits);
    }
  }
};

// There is a block for each tile of rows of each job. A job has at most a tile's columns.
// along_k says that the windows are the depth, as they are for the filters' gradient.
#define CONV_PARAMS                                                                                          \
  float *out, const float *plain, const float *images, CONV_TABLE_PARAMS, Divisor tiles_down, unsigned rows, \
      unsigned out_stride, unsigned plain_stride, int along_k, const float *bias, int activation
#define CONV_ARGS \
  out, plain, images, jobs, col_table, depth_table, tiles_down, rows, out_stride, plain_stride, along_k, bias, activation

template <typename Tile, typename Plain, typename Patches>
__device__ inline void conv(ProductMemory<Plain, Patches>& shared, CONV_PARAMS) {
  Division place = divide(blockIdx.x, tiles_down);
  ConvJob job = jobs[place.quotient];
  unsigned top = place.remainder * Tile::kRows;
  Plain a(plain, plain_stride, top, rows, depth_table + job.first_k);
  Patches b(images, along_k, job, col_table, depth_table + job.first_k);

  auto stored_column = [](unsigned i) { return column_of<Tile::kCols>(Tile::stored_quad(), i); };
  unsigned offsets[4];
#pragma unroll
  for (unsigned i = 0; i < 4; i++) offsets[i] = job.out_offset + col_table[job.first_col + min(stored_column(i), job.cols - 1)].other;
  auto store = [&](unsigned row, Quad values) {
    if (bias) add_quad(values, repeated(bias[top + row]));
    activate_quad(activation, values);
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      if (stored_column(i) < job.cols) out[(top + row) * out_stride + offsets[i]] = values[i];
    }
  };
  product<Tile>(shared, a, b, rows - top, job.depth, store);
}

#define CONV(tile_rows, tile_cols, slice_depth)                       \
  PRODUCT_KERNEL(conv_##tile_rows##x##tile_cols, CONV_PARAMS) {       \
    using Plain = PlainOperand<tile_rows, slice_depth>;               \
    using Patches = PatchOperand<tile_cols, slice_depth>;             \
    __shared__ ProductMemory<Plain, Patches> shared;                  \
    conv<Tile<tile_rows, tile_cols, slice_depth>>(shared, CONV_ARGS); \
  }

CONV(64, 64, 16)
CONV(16, 256, 16)
CONV(32, 32, 64)
CONV(16, 64, 32)
CONV(16, 16, 128)
