// plan.BatchNorm and plan.LayerNorm, and their gradients.
#pragma once
#include "reduce.cuh"

// Gives every thread of the block the sum of term(i) for i below count. Every thread must call it.
template <typename Term>
__device__ inline float block_sum(int count, float* shared, Term term) {
  float sum = 0;
  for (long long i = threadIdx.x; i < count; i += blockDim.x) sum += term((int)i);
  return block_reduce<f_add>(sum, 1, shared);
}

struct Moments {
  float mean, variance;
};

// The moments of value(i) for i below count. Every thread of the block must call it.
template <typename Value>
__device__ inline Moments block_moments(int count, float* shared, Value value) {
  float mean = block_sum(count, shared, value) / count;
  float squares = block_sum(count, shared, [=](int i) { return (value(i) - mean) * (value(i) - mean); });
  return {mean, squares / count};
}

__device__ inline float inverse_deviation(float variance, float epsilon) { return 1.0f / sqrtf(variance + epsilon); }

// The index in x[n, channels, pixels] of the i'th value of this block's channel.
__device__ inline int in_channel(int i, int channels, int pixels) {
  return (i / pixels * channels + blockIdx.x) * pixels + i % pixels;
}

// A block for each channel writes its part of statistics[2, channels].
KERNEL(batch_statistics, float* statistics, const float* x, int n, int channels, int pixels) {
  __shared__ float shared[kThreads];
  Moments moments = block_moments(n * pixels, shared, [=](int i) { return x[in_channel(i, channels, pixels)]; });
  if (threadIdx.x != 0) return;
  statistics[blockIdx.x] = moments.mean;
  statistics[channels + blockIdx.x] = moments.variance;
}

KERNEL(batch_norm, float* y, const float* x, const float* statistics, const float* weight, const float* bias,
       const float* shortcut, int n, int channels, int pixels, float epsilon, int relu) {
  if (global_index() >= n * channels * pixels) return;
  int i = global_index();
  int c = i / pixels % channels;
  float scale = weight[c] * inverse_deviation(statistics[channels + c], epsilon);
  float result = (x[i] - statistics[c]) * scale + bias[c];
  if (shortcut) result += shortcut[i];
  y[i] = relu ? larger(result, 0.0f) : result;
}

// The gradient by a batch norm's result, before any ReLU.
__device__ inline float before_relu(const float* y_grad, const float* activated, int i) {
  return !activated || activated[i] > 0 ? y_grad[i] : 0.0f;
}

// A block for each channel writes its part of variable_grads[2, channels].
KERNEL(batch_norm_variable_grads, float* variable_grads, const float* y_grad, const float* activated, const float* x,
       const float* statistics, int n, int channels, int pixels, float epsilon) {
  __shared__ float shared[kThreads];
  float mean = statistics[blockIdx.x];
  auto grad = [=](int i) { return before_relu(y_grad, activated, in_channel(i, channels, pixels)); };
  float sum = block_sum(n * pixels, shared, grad);
  float dot = block_sum(n * pixels, shared, [=](int i) { return grad(i) * (x[in_channel(i, channels, pixels)] - mean); });
  if (threadIdx.x != 0) return;
  variable_grads[blockIdx.x] = dot * inverse_deviation(statistics[channels + blockIdx.x], epsilon);
  variable_grads[channels + blockIdx.x] = sum;
}

KERNEL(batch_norm_grad, float* x_grad, const float* variable_grads, const float* y_grad, const float* activated,
       const float* x, const float* statistics, const float* weight, int n, int channels, int pixels, float epsilon) {
  if (global_index() >= n * channels * pixels) return;
  int i = global_index();
  int c = i / pixels % channels;
  float inverse = inverse_deviation(statistics[channels + c], epsilon);
  float normalized = (x[i] - statistics[c]) * inverse;
  float through_statistics = (variable_grads[channels + c] + normalized * variable_grads[c]) / (n * pixels);
  x_grad[i] = (before_relu(y_grad, activated, i) - through_statistics) * weight[c] * inverse;
}

// The kernels of layer norm have a block for each row of x[rows, width].
KERNEL(layer_norm, float* y, const float* x, const float* weight, const float* bias, int width, float epsilon) {
  __shared__ float shared[kThreads];
  int first = blockIdx.x * width;
  Moments moments = block_moments(width, shared, [=](int j) { return x[first + j]; });
  float inverse = inverse_deviation(moments.variance, epsilon);
  for (long long j = threadIdx.x; j < width; j += blockDim.x) {
    float scaled = (x[first + j] - moments.mean) * inverse * weight[j];
    y[first + j] = bias ? scaled + bias[j] : scaled;
  }
}

KERNEL(layer_norm_grad, float* x_grad, float* weight_grads, const float* y_grad, const float* x, const float* weight,
       int width, float epsilon) {
  __shared__ float shared[kThreads];
  int first = blockIdx.x * width;
  Moments moments = block_moments(width, shared, [=](int j) { return x[first + j]; });
  float inverse = inverse_deviation(moments.variance, epsilon);
  auto normalized = [=](int j) { return (x[first + j] - moments.mean) * inverse; };
  auto weighted = [=](int j) { return y_grad[first + j] * weight[j]; };
  float sum = block_sum(width, shared, weighted);
  float dot = block_sum(width, shared, [=](int j) { return weighted(j) * normalized(j); });
  for (long long j = threadIdx.x; j < width; j += blockDim.x) {
    x_grad[first + j] = (weighted(j) - (sum + normalized(j) * dot) / width) * inverse;
    weight_grads[first + j] = y_grad[first + j] * normalized(j);
  }
}
