// plan.Gather.
#pragma once
#include "args.cuh"
#include "quad.cuh"

// Loads up to four pixels, as the bytes of a word.
__device__ inline unsigned load_pixels(const unsigned char* address, int count) {
  if (count >= 4 && reinterpret_cast<unsigned long long>(address) % sizeof(unsigned) == 0) {
    return *reinterpret_cast<const unsigned*>(address);
  }
  unsigned word = 0;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    if (k < count) word |= unsigned(address[k]) << 8 * k;
  }
  return word;
}

// Returns pixel / 255 without dividing. For every byte, one correction gives the very same bits.
__device__ inline float brightness(float pixel) {
  float estimate = pixel * (1.0f / 255);
  return fmaf(fmaf(estimate, -255.0f, pixel), 1.0f / 255, estimate);
}

// Fills x[rows, width] from pixels[examples, width], and y[rows, classes] from labels[examples].
// There is a block for each row of the batch, which reads its example's number from the ring.
// One more block does the work of fetch_args.
KERNEL(gather, float* x, float* y, const unsigned char* pixels, const int* labels, int rows, int width, int classes,
       int* args, const volatile int* ring, int* cursors, int words, int slots) {
  const volatile int* slot = next_slot(ring, cursors, words, slots);
  unsigned row = blockIdx.x;
  if (row == unsigned(rows)) {
    copy_args(args, slot);
    return;
  }
  __shared__ int example;
  if (threadIdx.x == 0) example = slot[kArgsWords + row];  // Each such read crosses the bus.
  __syncthreads();

  unsigned label = labels[example];
  const unsigned char* picture = pixels + (long long)example * width;
#pragma unroll 1
  for (unsigned col = 4 * threadIdx.x; col < unsigned(width); col += 4 * blockDim.x) {
    unsigned word = load_pixels(picture + col, width - col);
    store_quad(x + (row * width + col), width - col, quad_of([&](int k) { return brightness(word >> 8 * k & 255); }));
  }
#pragma unroll 1
  for (unsigned col = threadIdx.x; col < unsigned(classes); col += blockDim.x) y[row * classes + col] = col == label;
}
