// plan.Pool, over x[planes, v.in, h.in] and y[planes, v.out, h.out]. v is the vertical axis,
// and h the horizontal one.
#pragma once
#include "divisor.cuh"

// The coordinates from `first` up to `end`.
struct Span {
  int first, end;
};

struct PoolAxis {
  int in, out;  // the sizes of the input and the output
  int size, stride, pad;
  Divisor by_stride;

  // The inputs that a window covers.
  __device__ Span window(int output) const {
    int first = output * stride - pad;
    return {max(first, 0), min(first + size, in)};
  }

  // The inputs from the start of a window to that of the next. These spans cover the axis.
  __device__ Span cell(int output) const {
    int first = output * stride - pad;
    return {max(first, 0), output == out - 1 ? in : min(first + stride, in)};
  }

  // The outputs whose windows cover an input.
  __device__ Span windows_over(int input) const {
    int shifted = input + pad;
    int first = shifted < size ? 0 : divide(shifted - size, by_stride).quotient + 1;
    int last = divide(shifted, by_stride).quotient;
    return {first, min(last + 1, out)};
  }
};

#define POOL_AXIS_PARAMS(a) Divisor a##_in, Divisor a##_out, int a##_size, Divisor a##_stride, int a##_pad
#define POOL_PARAMS unsigned planes, int average, POOL_AXIS_PARAMS(v), POOL_AXIS_PARAMS(h)
#define POOL_AXIS(a) PoolAxis{int(a##_in.value), int(a##_out.value), a##_size, int(a##_stride.value), a##_pad, a##_stride}

// The value of some planes[planes, height, width] that a thread has.
struct Pixel {
  unsigned index, plane;
  int row, col;

  __device__ Pixel(Divisor height, Divisor width) : index(global_index()) {
    Division across = divide(index, width);
    Division down = divide(across.quotient, height);
    plane = down.quotient;
    row = down.remainder;
    col = across.remainder;
  }
};

// What one window holds.
struct Pooled {
  float sum, max;
  int argmax;  // the index in the plane of the first maximum
};

__device__ inline Pooled pool_window(const float* plane, int width, Span rows, Span cols) {
  Pooled p{0, -INFINITY, rows.first * width + cols.first};
#pragma unroll 1
  for (int row = rows.first; row < rows.end; row++) {
#pragma unroll 2
    for (int col = cols.first; col < cols.end; col++) {
      float value = plane[row * width + col];
      if (value > p.max) p.argmax = row * width + col;
      p.max = larger(p.max, value);
      p.sum += value;
    }
  }
  return p;
}

// A thread for each window. It writes its result to y, or else the place of its maximum to argmaxes.
KERNEL(pool_forward, const float* x, float* y, int* argmaxes, POOL_PARAMS) {
  PoolAxis v = POOL_AXIS(v), h = POOL_AXIS(h);
  if (global_index() >= planes * v.out * h.out) return;
  Pixel at(v_out, h_out);
  Pooled p = pool_window(x + at.plane * v.in * h.in, h.in, v.window(at.row), h.window(at.col));
  if (argmaxes) {
    argmaxes[at.index] = p.argmax;
  } else {
    y[at.index] = average ? p.sum / (v.size * h.size) : p.max;
  }
}

// In the two kernels below, y holds the gradient of the output, and grad has the shape of x.

// This is for windows that do not overlap. There is a thread for each, which writes its whole cell.
KERNEL(pool_grad_by_window, const float* x, const float* y, float* grad, POOL_PARAMS) {
  PoolAxis v = POOL_AXIS(v), h = POOL_AXIS(h);
  if (global_index() >= planes * v.out * h.out) return;
  Pixel at(v_out, h_out);
  unsigned plane_start = at.plane * v.in * h.in;
  Span rows = v.window(at.row), cols = h.window(at.col);
  float share = y[at.index];
  if (average) share /= v.size * h.size;
  int argmax = average ? 0 : pool_window(x + plane_start, h.in, rows, cols).argmax;
  Span cell_rows = v.cell(at.row), cell_cols = h.cell(at.col);
#pragma unroll 1
  for (int row = cell_rows.first; row < cell_rows.end; row++) {
#pragma unroll 1
    for (int col = cell_cols.first; col < cell_cols.end; col++) {
      bool takes = average ? row < rows.end && col < cols.end : row * h.in + col == argmax;
      grad[plane_start + row * h.in + col] = takes ? share : 0.0f;
    }
  }
}

// There is a thread for each value of grad, which visits the windows over it and so needs no
// atomics. Unless it is an average, argmaxes is what pool_forward wrote.
KERNEL(pool_grad_by_input, const int* argmaxes, const float* y, float* grad, POOL_PARAMS) {
  PoolAxis v = POOL_AXIS(v), h = POOL_AXIS(h);
  if (global_index() >= planes * v.in * h.in) return;
  Pixel at(v_in, h_in);
  Span rows = v.windows_over(at.row), cols = h.windows_over(at.col);
  float sum = 0;
#pragma unroll 1
  for (int row = rows.first; row < rows.end; row++) {
#pragma unroll 1
    for (int col = cols.first; col < cols.end; col++) {
      unsigned window = (at.plane * v.out + row) * h.out + col;
      float upstream = y[window];
      if (average || argmaxes[window] == at.row * h.in + at.col) sum += upstream;
    }
  }
  grad[at.index] = average ? sum / (v.size * h.size) : sum;
}
