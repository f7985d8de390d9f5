// A convolution on tensor cores. cuBLAS needs matrices in memory, so these kernels pack the two
// operands of some jobs, in the product's precision, and unpack the results. conv.cuh explains the jobs.
//
// Every job's matrices have the same size, with zeros past the job's own. That is `cols`
// columns and a depth of `depth`, which are both even.
#pragma once
#include "conv.cuh"
#include "round.cuh"

constexpr unsigned kPackedRows = 8;  // by one block

// Which part of some matrices[jobs, height, width] a thread writes. A block has kPackedRows
// rows, and each of its threads has two neighbouring values in each of them.
struct PackedPart {
  unsigned job, top, left;

  __device__ PackedPart(unsigned height, unsigned width) {
    unsigned blocks_across = (width / 2 + blockDim.x - 1) / blockDim.x;
    unsigned blocks_down = (height + kPackedRows - 1) / kPackedRows;
    unsigned band = blockIdx.x / blocks_across;
    job = band / blocks_down;
    top = band % blocks_down * kPackedRows;
    left = 2 * (blockIdx.x % blocks_across * blockDim.x + threadIdx.x);
  }

  // Writes the part. read(row, i) gives the first or the second value of a row.
  template <typename Read>
  __device__ void write(unsigned* matrices, unsigned height, unsigned width, int dropped_bits, Read read) const {
    float values[kPackedRows][2];
#pragma unroll
    for (unsigned i = 0; i < 2 * kPackedRows; i++) values[i / 2][i % 2] = read(min(top + i / 2, height - 1), i % 2);
#pragma unroll
    for (unsigned i = 0; i < kPackedRows; i++) {
      unsigned at = (job * height + top + i) * width + left;
      if (top + i < height && left < width) store_rounded_pair(matrices, at / 2, values[i][0], values[i][1], dropped_bits);
    }
  }
};

// Writes packed[jobs, rows, depth].
KERNEL(pack_plain, unsigned* packed, const float* plain, CONV_TABLE_PARAMS, unsigned rows, unsigned depth,
       unsigned plain_stride, int dropped_bits) {
  PackedPart part(rows, depth);
  ConvJob job = jobs[part.job];
  unsigned offsets[2];
#pragma unroll
  for (unsigned i = 0; i < 2; i++) offsets[i] = part.left + i < job.depth ? depth_table[job.first_k + part.left + i].other : 0;
  part.write(packed, rows, depth, dropped_bits, [&](unsigned row, unsigned i) {
    return part.left + i < job.depth ? plain[row * plain_stride + offsets[i]] : 0.0f;
  });
}

// Writes packed[jobs, taps, windows]. along_k says that the windows are the depth, and not the columns.
KERNEL(pack_patches, unsigned* packed, const float* images, CONV_TABLE_PARAMS, unsigned taps, unsigned windows,
       int along_k, int dropped_bits) {
  PackedPart part(taps, windows);
  ConvJob job = jobs[part.job];
  const ConvEntry* tap_entries = along_k ? col_table + job.first_col : depth_table + job.first_k;
  const ConvEntry* window_entries = along_k ? depth_table + job.first_k : col_table + job.first_col;
  unsigned job_taps = along_k ? job.cols : job.depth;
  unsigned job_windows = along_k ? job.depth : job.cols;
  PatchLine mine[2];
#pragma unroll
  for (unsigned i = 0; i < 2; i++) mine[i] = PatchLine::of(images, window_entries[min(part.left + i, job_windows - 1)]);
  part.write(packed, taps, windows, dropped_bits, [&](unsigned tap, unsigned i) {
    bool inside = tap < job_taps && part.left + i < job_windows;
    return inside ? mine[i].at(tap_entries[tap], job.padding_bits) : 0.0f;
  });
}

// Moves products[jobs, rows, cols] to their places, with the bias and the activation.
KERNEL(unpack_products, float* out, const float* products, CONV_TABLE_PARAMS, unsigned rows, unsigned cols,
       unsigned out_stride, const float* bias, int activation) {
  PackedPart part(rows, cols);
  ConvJob job = jobs[part.job];
  for (unsigned col = part.left; col < min(part.left + 2, job.cols); col++) {
    unsigned offset = job.out_offset + col_table[job.first_col + col].other;
    float values[kPackedRows];
#pragma unroll
    for (unsigned i = 0; i < kPackedRows; i++) {
      unsigned row = min(part.top + i, rows - 1);
      values[i] = products[(part.job * rows + row) * cols + col];
      if (bias) values[i] += bias[row];
    }
#pragma unroll
    for (unsigned i = 0; i < kPackedRows; i++) {
      if (part.top + i < rows) out[(part.top + i) * out_stride + offset] = activate(activation, values[i]);
    }
  }
}
