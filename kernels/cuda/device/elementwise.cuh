// One kernel, map_NAME, for each plan.Func.

// Unlike fmaxf, this keeps a NaN.
__device__ inline float larger(float a, float b) { return a > b || a != a ? a : b; }

__device__ inline float normal_cdf(float x) { return 0.5f * erfcf(x * -0.70710678f); }

struct Axis {
  unsigned size, stride_a, stride_b;
};

// The axes come innermost first. Unused ones have size 1.
template <float F(float, float)>
__device__ inline void map(float* out, const float* a, const float* b, int n, const Axis (&axes)[6]) {
  long long i = global_index();
  if (i >= n) return;
  unsigned rest = i, at_a = 0, at_b = 0;
  for (const Axis& axis : axes) {
    if (rest == 0) break;
    unsigned index = rest % axis.size;
    at_a += index * axis.stride_a;
    at_b += index * axis.stride_b;
    rest /= axis.size;
  }
  out[i] = F(a[at_a], b ? b[at_b] : 0.0f);
}

#define AXIS(i) unsigned n##i, unsigned a##i, unsigned b##i
#define FUNC(name, expression)                                                                      \
  __device__ inline float f_##name(float a, float b) { return expression; }                         \
  KERNEL(map_##name, float* out, const float* a, const float* b, int n,                             \
         AXIS(0), AXIS(1), AXIS(2), AXIS(3), AXIS(4), AXIS(5)) {                                    \
    map<f_##name>(out, a, b, n,                                                                     \
                  {{n0, a0, b0}, {n1, a1, b1}, {n2, a2, b2}, {n3, a3, b3}, {n4, a4, b4}, {n5, a5, b5}}); \
  }

FUNC(copy, a)
FUNC(exp, expf(a))
FUNC(expm1, expm1f(a))
FUNC(log, logf(a))
FUNC(log1p, log1pf(a))
FUNC(sqrt, sqrtf(a))
FUNC(sin, sinf(a))
FUNC(cos, cosf(a))
FUNC(floor, floorf(a))
FUNC(softplus, larger(a, 0.0f) + log1pf(expf(-fabsf(a))))
FUNC(rectify, a < 0.0f ? -0.0f : fabsf(a))
FUNC(tanh, tanhf(a))
FUNC(sigmoid, 1.0f / (1.0f + expf(-a)))
FUNC(relu, larger(a, 0.0f))
FUNC(gelu, a * normal_cdf(a))

FUNC(add, a + b)
FUNC(sub, a - b)
FUNC(mul, a * b)
FUNC(div, a / b)
FUNC(max, larger(a, b))
FUNC(pow, powf(a, b))
FUNC(greater, a > b)
FUNC(at_least, a >= b)
FUNC(equal, a == b)
FUNC(rectify_grad, signbit(b) ? 0.0f : a)
FUNC(relu_grad, b > 0.0f ? a : 0.0f)
FUNC(tanh_grad, a * (1.0f - b * b))
FUNC(sigmoid_grad, a * b * (1.0f - b))
FUNC(gelu_grad, a * (normal_cdf(b) + b * expf(-0.5f * b * b) * 0.39894228f))

// This is plan.Mask.Keeps.
__device__ inline unsigned scramble(unsigned x) {
  x = (x ^ x >> 16) * 0x85ebca6bu;
  x = (x ^ x >> 13) * 0xc2b2ae35u;
  return x ^ x >> 16;
}

// The keys are those of plan.Dropout.Mask.
KERNEL(dropout, float* out, const float* x, int n, const Args* args, unsigned site, unsigned threshold, float scale) {
  long long i = global_index();
  unsigned key0 = scramble(args->noise[0] ^ scramble(site + 1)), key1 = scramble(args->noise[1] + scramble(site + 1));
  if (i < n) out[i] = scramble(scramble((unsigned)i + key0) ^ key1) >> 8 >= threshold ? x[i] * scale : 0.0f;
}
