// plan.CopyRows.
#pragma once
#include "quad.cuh"

// Copies x[rows, cols] to out[rows, cols], each with its own stride. There is a thread for each
// quad. No arithmetic touches the words, so their bits never change.
KERNEL(copy_rows, float* out, const float* x, int quads, Divisor row_quads, int cols, int out_stride, int x_stride) {
  if (global_index() >= quads) return;
  auto [row, col] = place_of_quad(global_index(), row_quads);
  Quad words = load_quad(x + (row * x_stride + col), cols - col);
  store_quad(out + (row * out_stride + col), cols - col, words);
}
