// plan.CrossEntropy: losses[rows] and grad[rows, classes] from logits[rows, classes]. There is
// a block for each row, whose threads take its classes in turn.
#pragma once
#include "reduce.cuh"

// A row's softmax is exp(logit - top) / total.
struct Softmax {
  float top, total;
};

// Every thread of the block must call this, with the index of its first logit and the end of the row.
__device__ inline Softmax softmax_of_row(const float* logits, long long mine, long long end, float* shared) {
  float top = -INFINITY;
  for (long long j = mine; j < end; j += blockDim.x) top = larger(top, logits[j]);
  top = block_reduce<f_max>(top, 1, shared);
  float total = 0;
  for (long long j = mine; j < end; j += blockDim.x) total += expf(logits[j] - top);
  total = block_reduce<f_add>(total, 1, shared);
  return {top, total};
}

// This one takes targets[rows, classes].
KERNEL(cross_entropy, float* losses, float* grad, const float* logits, const float* targets, int classes,
       float log_floor, float scale) {
  __shared__ float shared[kThreads];
  long long first = (long long)blockIdx.x * classes;
  long long mine = first + threadIdx.x;
  long long end = first + classes;
  auto [top, total] = softmax_of_row(logits, mine, end, shared);
  float log_total = logf(total);

  float loss = 0;
  float mass = 0;  // of the targets whose terms lie above the floor
  for (long long j = mine; j < end; j += blockDim.x) {
    float log_p = logits[j] - top - log_total;
    if (targets[j] != 0) loss -= targets[j] * larger(log_p, log_floor);
    if (log_p >= log_floor) mass += targets[j];
  }
  loss = block_reduce<f_add>(loss, 1, shared);
  mass = block_reduce<f_add>(mass, 1, shared);
  if (threadIdx.x == 0) losses[blockIdx.x] = loss;

  for (long long j = mine; j < end; j += blockDim.x) {
    float target = logits[j] - top - log_total < log_floor ? 0.0f : targets[j];
    grad[j] = (expf(logits[j] - top) * (mass / total) - target) * scale;
  }
}

constexpr int kIgnoredLabel = -100;  // plan.IgnoredLabel

// plan.LabelShare, as one block.
KERNEL(label_share, float* out, const int* labels, int rows) {
  __shared__ int counts[kThreads];
  counts[threadIdx.x] = 0;
  for (long long i = threadIdx.x; i < rows; i += blockDim.x) counts[threadIdx.x] += labels[i] != kIgnoredLabel;
  __syncthreads();
  if (threadIdx.x != 0) return;
  int counted = 0;
  for (unsigned i = 0; i < blockDim.x; i++) counted += counts[i];
  *out = counted > 0 ? (float)rows / (float)counted : 0.0f;
}

// This one takes labels[rows].
KERNEL(cross_entropy_labels, float* losses, float* grad, const float* logits, const int* labels, int classes,
       float scale) {
  __shared__ float shared[kThreads];
  long long first = (long long)blockIdx.x * classes;
  long long mine = first + threadIdx.x;
  long long end = first + classes;
  auto [top, total] = softmax_of_row(logits, mine, end, shared);

  int label = labels[blockIdx.x];
  bool in_range = label >= 0 && label < classes;
  if (threadIdx.x == 0) {
    losses[blockIdx.x] = in_range ? 0.0f - (logits[first + label] - top - logf(total)) : NAN;
    if (label == kIgnoredLabel) losses[blockIdx.x] = 0;
  }

  float mass = in_range ? 1.0f : 0.0f;
  for (long long j = mine; j < end; j += blockDim.x) {
    float target = j - first == label ? 1.0f : 0.0f;
    grad[j] = (expf(logits[j] - top) * (mass / total) - target) * scale;
  }
}
