// plan.Update.
#pragma once
#include "args.cuh"
#include "quad.cuh"

// The values of plan.Rule.
constexpr int kMomentum = 1;
constexpr int kAdam = 2;
constexpr int kAdagrad = 3;
constexpr int kRMSprop = 4;

// Updates a weight and its moments by the lines of plan.Coefficients. m is the moment that averages
// gradients, and v the one that holds squares. A moment that the rule lacks is left alone.
__device__ inline void update_weight(float& w, float& m, float& v, float grad, int rule, const Args& c) {
  float g = grad * c.scale + c.l2 * w;
  float d = g;
  if (rule == kMomentum) {
    m = c.beta1 * m + g;
    d = m;
  } else if (rule == kAdam) {
    m = c.beta1 * m + c.one_minus_beta1 * g;
    v = c.beta2 * v + c.one_minus_beta2 * (g * g);
    d = m / (sqrtf(v) * c.unbias + c.epsilon);
  } else if (rule == kAdagrad || rule == kRMSprop) {
    v = rule == kAdagrad ? v + g * g : c.beta2 * v + c.one_minus_beta2 * (g * g);
    d = g / (sqrtf(v) + c.epsilon);
  }
  w = w * c.keep - c.rate * d;
}

// Updates weights[n] from grad[n], with a thread for each quad. averages[n] and squares[n] are the
// moments. Each is absent if the rule lacks it.
KERNEL(update, float* weights, const float* grad, float* averages, float* squares, float* overflow, const float* loss,
       float* loss_check, long long n, int rule, const Args* args) {
  long long first = 4 * global_index();
  if (first >= n) return;
  int count = min(n - first, 4ll);
  const Args coefficients = *args;
  Quad w = load_quad(weights + first, count);
  Quad g = load_quad(grad + first, count);
  Quad m = averages ? load_quad(averages + first, count) : repeated(0.0f);
  Quad v = squares ? load_quad(squares + first, count) : repeated(0.0f);
  if (first == 0 && loss) *loss_check *= *loss;

  bool overflowed = false;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    update_weight(w[k], m[k], v[k], g[k], rule, coefficients);
    overflowed |= k < count && !(isfinite(w[k]) && isfinite(v[k]));
  }
  store_quad(weights + first, count, w);
  if (averages) store_quad(averages + first, count, m);
  if (squares) store_quad(squares + first, count, v);
  if (overflowed) *overflow = 1;  // Every writer stores the same value.
}
