// Convolutions are matrix products whose operands are read straight from the
// images, so that no matrix of patches is stored.

// One axis of a plan.Geometry.
struct Slide {
  int in, out, size, stride, dilation, pad;

  // The coordinate under a tap of the window at a place, or -1 in the padding.
  __device__ int under(int place, int tap) const {
    int at = place * stride + tap * dilation - pad;
    return at >= 0 && at < in ? at : -1;
  }

  // The place at which a tap covers a coordinate, or -1 if there is none.
  __device__ int over(int at, int tap) const {
    int shifted = at + pad - tap * dilation;
    return shifted >= 0 && shifted % stride == 0 && shifted / stride < out ? shifted / stride : -1;
  }
};

#define SLIDE(a) int a##_in, int a##_out, int a##_size, int a##_stride, int a##_dilation, int a##_pad
#define GEOMETRY int n, int c, SLIDE(v), SLIDE(h)
#define UNPACK_GEOMETRY                                                \
  const Slide v{v_in, v_out, v_size, v_stride, v_dilation, v_pad};     \
  const Slide h{h_in, h_out, h_size, h_stride, h_dilation, h_pad}

// The input of image i under row k of the filters, at a place.
__device__ inline float patch(const float* x, int c, const Slide& v, const Slide& h, int i, int k, int place) {
  int taps = v.size * h.size, row = v.under(place / h.out, k % taps / h.size), col = h.under(place % h.out, k % h.size);
  return row < 0 || col < 0 ? 0.0f : x[((i * c + k / taps) * v.in + row) * h.in + col];
}

KERNEL(conv_forward, const float* x, const float* w, float* y, const float* bias, int f, int groups, int activation,
       GEOMETRY) {
  __shared__ float slices[2][kDepth][kSide + 1];
  UNPACK_GEOMETRY;
  int places = v.out * h.out, depth = c * v.size * h.size;
  product<1>(
      blockIdx.x, f, n * places, depth, true, false, slices, [=](int row, int k) { return w[row * depth + k]; },
      [=](int col, int k) { return patch(x, c, v, h, col / places, k, col % places); },
      [=](int row, int col, float sum) {
        y[(col / places * f + row) * places + col % places] = activate(activation, bias ? sum + bias[row] : sum);
      });
}

KERNEL(conv_input_grad, float* x, const float* w, const float* y, const float* bias, int f, int groups,
       int activation, GEOMETRY) {
  __shared__ float slices[2][kDepth][kSide + 1];
  UNPACK_GEOMETRY;
  int pixels = v.in * h.in, taps = v.size * h.size;
  product<1>(
      blockIdx.x, c, n * pixels, f * taps, true, false, slices,
      [=](int plane, int k) { return w[(k / taps * c + plane) * taps + k % taps]; },
      [=](int at, int k) {
        int row = v.over(at % pixels / h.in, k % taps / h.size), col = h.over(at % h.in, k % h.size);
        return row < 0 || col < 0 ? 0.0f : y[((at / pixels * f + k / taps) * v.out + row) * h.out + col];
      },
      [=](int plane, int at, float sum) { x[(at / pixels * c + plane) * pixels + at % pixels] = sum; });
}

KERNEL(conv_filter_grad, const float* x, float* w, const float* y, const float* bias, int f, int groups,
       int activation, GEOMETRY) {
  __shared__ float slices[2][kDepth][kSide + 1];
  UNPACK_GEOMETRY;
  int places = v.out * h.out, depth = c * v.size * h.size, group = blockIdx.x % groups;
  int first = (long long)n * group / groups, end = (long long)n * (group + 1) / groups;
  product<1>(
      blockIdx.x / groups, f, depth, (end - first) * places, true, true, slices,
      [=](int row, int k) { return y[((first + k / places) * f + row) * places + k % places]; },
      [=](int col, int k) { return patch(x, c, v, h, first + k / places, col, k % places); },
      [=](int row, int col, float sum) { w[(group * f + row) * depth + col] = sum; });
}

struct Pooled {
  float sum, top;
  int first_top;
};

__device__ inline Pooled pooled(const float* plane, const Slide& v, const Slide& h, int place_row, int place_col) {
  Pooled p{0, -INFINITY, -1};
  for (int tap = 0; tap < v.size * h.size; tap++) {
    int row = v.under(place_row, tap / h.size), col = h.under(place_col, tap % h.size);
    if (row < 0 || col < 0) continue;
    float value = plane[row * h.in + col];
    if (p.first_top < 0 || value > p.top) p.first_top = row * h.in + col;
    p.top = larger(p.top, value);
    p.sum += value;
  }
  return p;
}

// A thread for each output.
KERNEL(pool_forward, const float* x, float* y, float* grad, int average, GEOMETRY) {
  UNPACK_GEOMETRY;
  if (global_index() >= n * c * v.out * h.out) return;
  int i = global_index();
  Pooled p = pooled(x + i / (v.out * h.out) * v.in * h.in, v, h, i / h.out % v.out, i % h.out);
  y[i] = average ? p.sum / (v.size * h.size) : p.top;
}

// A thread for each input, which visits the windows over it and so needs no atomics.
KERNEL(pool_grad, const float* x, const float* y, float* grad, int average, GEOMETRY) {
  UNPACK_GEOMETRY;
  if (global_index() >= n * c * v.in * h.in) return;
  int i = global_index(), pixels = v.in * h.in, plane = i / pixels;
  float sum = 0;
  for (int tap = 0; tap < v.size * h.size; tap++) {
    int row = v.over(i % pixels / h.in, tap / h.size), col = h.over(i % h.in, tap % h.size);
    if (row < 0 || col < 0) continue;
    if (average || pooled(x + plane * pixels, v, h, row, col).first_top == i % pixels)
      sum += y[(plane * v.out + row) * h.out + col];
  }
  grad[i] = average ? sum / (v.size * h.size) : sum;
}
