// plan.Map. There is one kernel, map_NAME, for each plan.Func.
#pragma once
#include "quad.cuh"
#include "sine.cuh"

// A plan.Axis.
struct Axis {
  Divisor size;
  unsigned stride_a, stride_b;
};

// Loads a quad whose values lie that far apart.
__device__ inline Quad load_strided(const float* address, int count, unsigned stride) {
  if (stride == 1) return load_quad(address, count);
  if (stride == 0) return repeated(*address);
  return quad_of([&](int k) { return k < count ? address[k * stride] : 0.0f; });
}

// out = F(a, b), with a thread for each of out's quads. The axes come innermost first. The first has
// `width` values, and its size is given in quads.
template <float F(float, float)>
__device__ inline void map(float* out, const float* a, const float* b, int quads, int width, const Axis (&axes)[6]) {
  if (global_index() >= quads) return;
  auto [row, col] = place_of_quad(global_index(), axes[0].size);
  unsigned at_a = col * axes[0].stride_a;
  unsigned at_b = col * axes[0].stride_b;
  unsigned rest = row;
#pragma unroll
  for (int i = 1; i < 6; i++) {
    if (rest == 0) break;
    Division division = divide(rest, axes[i].size);
    at_a += division.remainder * axes[i].stride_a;
    at_b += division.remainder * axes[i].stride_b;
    rest = division.quotient;
  }
  int count = width - col;
  Quad quad_a = load_strided(a + at_a, count, axes[0].stride_a);
  Quad quad_b = b ? load_strided(b + at_b, count, axes[0].stride_b) : repeated(0.0f);
  store_quad(out + (row * width + col), count, quad_of([&](int k) { return F(quad_a[k], quad_b[k]); }));
}

#define AXIS_PARAMS(i) Divisor size##i, unsigned stride_a##i, unsigned stride_b##i
#define AXIS(i) {size##i, stride_a##i, stride_b##i}

// Defines the function f_NAME(a, b), and the kernel map_NAME that applies it.
#define FUNC(name, expression)                                                                         \
  __device__ inline float f_##name(float a, float b) { return expression; }                            \
  KERNEL(map_##name, float* out, const float* a, const float* b, int quads, int width, AXIS_PARAMS(0), \
         AXIS_PARAMS(1), AXIS_PARAMS(2), AXIS_PARAMS(3), AXIS_PARAMS(4), AXIS_PARAMS(5)) {             \
    map<f_##name>(out, a, b, quads, width, {AXIS(0), AXIS(1), AXIS(2), AXIS(3), AXIS(4), AXIS(5)});    \
  }

__device__ inline float normal_cdf(float x) { return 0.5f * erfcf(x * -0.70710678f); }

// A new function is one more line here. These are the unary ones, which ignore b.
FUNC(copy, a)
FUNC(exp, expf(a))
FUNC(expm1, expm1f(a))
FUNC(log, logf(a))
FUNC(log1p, log1pf(a))
FUNC(sqrt, sqrtf(a))
FUNC(sin, sine_of(a))
FUNC(cos, cosine_of(a))
FUNC(floor, floorf(a))
FUNC(softplus, larger(a, 0.0f) + log1pf(expf(-fabsf(a))))
FUNC(rectify, a < 0.0f ? -0.0f : fabsf(a))
FUNC(tanh, tanhf(a))
FUNC(sigmoid, 1.0f / (1.0f + expf(-a)))
FUNC(relu, larger(a, 0.0f))
FUNC(gelu, a * normal_cdf(a))

// The binary functions.
FUNC(add, a + b)
FUNC(sub, a - b)
FUNC(mul, a * b)
FUNC(div, a / b)
FUNC(max, larger(a, b))
FUNC(pow, powf(a, b))
FUNC(greater, a > b)
FUNC(at_least, a >= b)
FUNC(equal, a == b)

// The activation gradients. a is the upstream gradient, and b the activation's output, or for GELU its input.
FUNC(rectify_grad, signbit(b) ? 0.0f : a)
FUNC(relu_grad, b > 0.0f ? a : 0.0f)
FUNC(tanh_grad, a * (1.0f - b * b))
FUNC(sigmoid_grad, a * b * (1.0f - b))
FUNC(gelu_grad, a * (normal_cdf(b) + b * expf(-0.5f * b * b) * 0.39894228f))
