// plan.Attention. x is [batch, length, 3, heads, size], and y is [batch, length, heads, size]. There is
// a block for each place of each head. Scores are computed where they are needed, and never stored.
#pragma once
#include "map.cuh"

// Combines the values of the threads whose indexes differ by multiples of `width`, and
// gives each the result. The block's size and width are powers of two, and every
// thread must call it. shared has a place for each thread.
template <float F(float, float)>
__device__ inline float block_reduce(float value, unsigned width, float* shared) {
  shared[threadIdx.x] = value;
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half >= width; half /= 2) {
    if (threadIdx.x < half) shared[threadIdx.x] = F(shared[threadIdx.x], shared[threadIdx.x + half]);
    __syncthreads();
  }
  float result = shared[threadIdx.x % width];
  __syncthreads();
  return result;
}

// Gives every thread of the block the sum of term(i) for i below count. Every thread must call it.
template <typename Term>
__device__ inline float block_sum(int count, float* shared, Term term) {
  float sum = 0;
  for (long long i = threadIdx.x; i < count; i += blockDim.x) sum += term((int)i);
  return block_reduce<f_add>(sum, 1, shared);
}

#define ATTENTION_PARAMS const float *x, int length, int heads, int size, float scale, int causal

// The head that this block works on.
struct Head {
  const float* x;
  int length, size, width;
  float scale;
  int causal;
  int place;             // the block's own
  int first_x, first_y;  // the indexes at which the head's part of place 0 starts

  __device__ Head(ATTENTION_PARAMS) : x(x), length(length), size(size), width(heads * size), scale(scale), causal(causal) {
    place = blockIdx.x % length;
    int head = blockIdx.x / length % heads;
    int example = blockIdx.x / length / heads;
    first_x = example * length * 3 * width + head * size;
    first_y = example * length * width + head * size;
  }

  __device__ int query(int i) const { return first_x + i * 3 * width; }
  __device__ int key(int j) const { return query(j) + width; }
  __device__ int value(int j) const { return query(j) + 2 * width; }
  __device__ int output(int i) const { return first_y + i * width; }
  // The number of keys that the block's query sees.
  __device__ int visible() const { return causal ? place + 1 : length; }

  __device__ float dot(const float* a, const float* b) const {
    float sum = 0;
    for (int d = 0; d < size; d++) sum = fmaf(a[d], b[d], sum);
    return sum;
  }
  __device__ float score(int i, int j) const { return scale * dot(x + query(i), x + key(j)); }

  // Writes out[size] = the sum of factor(i) x vector(i), for i from `from` up to `to`. The threads
  // compute some factors, and then each adds those terms to its own values. All must call it.
  template <typename Factor, typename Vector>
  __device__ void weighted_sum(float* out, int from, int to, float* shared, Factor factor, Vector vector) const {
    for (int first = from; first < to; first += blockDim.x) {
      int count = to - first < (int)blockDim.x ? to - first : (int)blockDim.x;
      if ((int)threadIdx.x < count) shared[threadIdx.x] = factor(first + threadIdx.x);
      __syncthreads();
      for (int d = threadIdx.x; d < size; d += blockDim.x) {
        float sum = first == from ? 0.0f : out[d];
        for (int i = 0; i < count; i++) sum = fmaf(shared[i], vector(first + i)[d], sum);
        out[d] = sum;
      }
      __syncthreads();
    }
  }
};

// What all the terms of one query have in common.
struct Query {
  float top, total;  // a key's share is exp(score - top) / total
  float expected;    // the mean, by those shares, of the gradient by them

  __device__ float share(float score) const { return expf(score - top) / total; }
};

// Every thread of the block must call this.
__device__ inline Query softmax_of_query(const Head& h, float* shared) {
  float top = -INFINITY;
  for (int j = threadIdx.x; j < h.visible(); j += blockDim.x) top = larger(top, h.score(h.place, j));
  top = block_reduce<f_max>(top, 1, shared);
  float total = block_sum(h.visible(), shared, [&](int j) { return expf(h.score(h.place, j) - top); });
  return {top, total, 0};
}

// The gradient by the dot product of query i and key j.
__device__ inline float attention_slope(const Head& h, const Query& q, const float* y_grad, int i, int j) {
  return h.scale * q.share(h.score(i, j)) * (h.dot(y_grad + h.output(i), h.x + h.value(j)) - q.expected);
}

KERNEL(attention, float* y, ATTENTION_PARAMS) {
  __shared__ float shared[kThreads];
  Head h(x, length, heads, size, scale, causal);
  Query q = softmax_of_query(h, shared);
  auto share = [&](int j) { return q.share(h.score(h.place, j)); };
  h.weighted_sum(y + h.output(h.place), 0, h.visible(), shared, share, [&](int j) { return x + h.value(j); });
}

// This also leaves each block's Query for the next kernel.
KERNEL(attention_query_grad, float* x_grad, Query* queries, const float* y_grad, ATTENTION_PARAMS) {
  __shared__ float shared[kThreads];
  Head h(x, length, heads, size, scale, causal);
  Query q = softmax_of_query(h, shared);
  q.expected = block_sum(h.visible(), shared, [&](int j) {
    return q.share(h.score(h.place, j)) * h.dot(y_grad + h.output(h.place), x + h.value(j));
  });
  if (threadIdx.x == 0) queries[blockIdx.x] = q;
  auto slope = [&](int j) { return attention_slope(h, q, y_grad, h.place, j); };
  h.weighted_sum(x_grad + h.query(h.place), 0, h.visible(), shared, slope, [&](int j) { return x + h.key(j); });
}

// This gives the gradients by a place's key and value, from the queries that see it.
KERNEL(attention_key_grad, float* x_grad, const Query* queries, const float* y_grad, ATTENTION_PARAMS) {
  __shared__ float shared[kThreads];
  Head h(x, length, heads, size, scale, causal);
  const Query* of_head = queries + (blockIdx.x - h.place);
  int first = causal ? h.place : 0;
  auto slope = [&](int i) { return attention_slope(h, of_head[i], y_grad, i, h.place); };
  h.weighted_sum(x_grad + h.key(h.place), first, length, shared, slope, [&](int i) { return x + h.query(i); });
  auto share = [&](int i) { return of_head[i].share(h.score(i, h.place)); };
  h.weighted_sum(x_grad + h.value(h.place), first, length, shared, share, [&](int i) { return y_grad + h.output(i); });
}
