// What batch norm and layer norm share.
#pragma once
#include "team.cuh"

struct Moments {
  float mean, variance;
};

__device__ inline float inverse_deviation(float variance, float epsilon) { return 1.0f / sqrtf(variance + epsilon); }

// The sum of the squared distances of a quad's first count values from a mean. A variance takes
// this second pass over the values, because the mean of their squares would lose too many digits.
__device__ inline float squared_distances(Quad values, int count, float mean) {
  return quad_sum(count, [&](int k) { return (values[k] - mean) * (values[k] - mean); });
}
