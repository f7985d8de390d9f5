// plan.Update.
#pragma once
#include "args.cuh"

// The values of plan.Rule.
constexpr int kMomentum = 1;
constexpr int kAdam = 2;
constexpr int kAdagrad = 3;
constexpr int kRMSprop = 4;

// Updates w[n] from grad[n] by the lines of plan.Coefficients, with a thread for each weight.
// state is m[n] and then v[n], as far as the rule has them.
KERNEL(update, float* w, const float* grad, float* state, float* overflow, const float* loss, float* loss_check,
       long long n, int rule, const Args* args) {
  long long i = global_index();
  if (i == 0 && loss) *loss_check *= *loss;
  if (i >= n) return;
  const Args c = *args;
  float g = grad[i] * c.scale + c.l2 * w[i];
  float d = g;
  float v = 0;  // the moment that holds squares
  if (rule == kMomentum) {
    d = c.beta1 * state[i] + g;
    state[i] = d;
  } else if (rule == kAdam) {
    float m = c.beta1 * state[i] + c.one_minus_beta1 * g;
    state[i] = m;
    v = c.beta2 * state[n + i] + c.one_minus_beta2 * (g * g);
    state[n + i] = v;
    d = m / (sqrtf(v) * c.unbias + c.epsilon);
  } else if (rule == kAdagrad || rule == kRMSprop) {
    v = rule == kAdagrad ? state[i] + g * g : c.beta2 * state[i] + c.one_minus_beta2 * (g * g);
    state[i] = v;
    d = g / (sqrtf(v) + c.epsilon);
  }
  float updated = w[i] * c.keep - c.rate * d;
  w[i] = updated;
  if (!isfinite(updated) || !isfinite(v)) *overflow = 1;  // every writer stores the same value
}
