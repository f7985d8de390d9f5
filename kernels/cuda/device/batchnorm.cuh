// plan.BatchNorm and its gradient, over x[n, channels, pixels].
//
// A model may have too few channels to occupy a GPU. So each channel's quads are cut into parts, with
// a block for each part. One kernel sums each part. In the next, each block adds up the parts of its
// channel, and then computes its own part of the result. Channels of one part need only that kernel.
#pragma once
#include "moments.cuh"

// The shape of x, and how it is cut. A plane is one channel of one example. A part has `span` quads,
// and there are no more parts than a block has threads.
#define PARTS_PARAMS int n, Divisor channels, int pixels, Divisor plane_quads, int parts, int span
#define THIS_PART ChannelPart(n, channels, pixels, plane_quads, parts, span)

// The part that this block works on.
struct ChannelPart {
  unsigned channel, number;
  unsigned channels, pixels, parts;
  Divisor plane_quads;
  unsigned first_quad, end_quad;
  float channel_values;

  __device__ ChannelPart(int n, Divisor channels, int pixels, Divisor plane_quads, int parts, int span)
      : channels(channels.value), pixels(pixels), parts(parts), plane_quads(plane_quads), channel_values(n * pixels) {
    Division block = divide(blockIdx.x, channels);
    channel = block.remainder;
    number = block.quotient;
    first_quad = number * span;
    end_quad = min(first_quad + span, n * plane_quads.value);
  }

  // Calls use(load(at, count)) for each of this thread's quads. at is the quad's index in x, and count
  // is the number of values from there to the end of the plane.
  template <int kInFlight, typename Load, typename Use>
  __device__ void for_each_quad(Load load, Use use) const {
    auto load_at = [&](unsigned i) {
      QuadPlace place = place_of_quad(i, plane_quads);
      return load((place.row * channels + channel) * pixels + place.col, int(pixels - place.col));
    };
    for_each_loaded<kInFlight>(first_quad + threadIdx.x, blockDim.x, end_quad, load_at, use);
  }

  // The index of one part of this channel in an array[channels, parts].
  __device__ unsigned index_of(unsigned part) const { return channel * parts + part; }

  // Whether this is the one thread that writes the channel's own results.
  __device__ bool leads_channel() const { return number == 0 && threadIdx.x == 0; }
};

// The number of some values, their sum, and the sum of their squared distances from their own mean.
struct Spread {
  float count, sum, squares;
};

// Every thread of the block must call this.
__device__ inline Spread spread_of_part(const ChannelPart& part, const float* x) {
  struct Loaded {
    Quad values;
    int count;
  };
  auto load = [&](unsigned at, int count) { return Loaded{load_quad(x + at, count), min(count, 4)}; };
  int count = 0;
  float sum = 0;
  part.for_each_quad<4>(load, [&](Loaded quad) {
    count += quad.count;
    sum += quad_sum(4, [&](int k) { return quad.values[k]; });
  });
  Spread spread{whole_block().sum(count), whole_block().sum(sum), 0.0f};

  float mean = spread.sum / spread.count;
  float squares = 0;
  part.for_each_quad<4>(load, [&](Loaded quad) { squares += squared_distances(quad.values, quad.count, mean); });
  spread.squares = whole_block().sum(squares);
  return spread;
}

// Joins the spreads of a channel's parts. Every thread of the block must call this.
__device__ inline Spread spread_of_channel(const ChannelPart& part, const Spread* spreads) {
  bool has_part = threadIdx.x < part.parts;
  Spread mine = has_part ? spreads[part.index_of(threadIdx.x)] : Spread{1.0f, 0.0f, 0.0f};
  float sum = whole_block().sum(mine.sum);
  float distance = mine.sum / mine.count - sum / part.channel_values;
  float squares = has_part ? fmaf(mine.count * distance, distance, mine.squares) : 0.0f;
  return {part.channel_values, sum, whole_block().sum(squares)};
}

// Fills spreads[channels, parts].
KERNEL(batch_norm_spreads, Spread* spreads, const float* x, PARTS_PARAMS) {
  ChannelPart part = THIS_PART;
  Spread spread = spread_of_part(part, x);
  if (threadIdx.x == 0) spreads[part.index_of(part.number)] = spread;
}

// Fills y and statistics[2, channels]. spreads is absent if a channel has one part.
KERNEL(batch_norm, float* y, float* statistics, const Spread* spreads, const float* x, const float* weight,
       const float* bias, const float* shortcut, float epsilon, int relu, PARTS_PARAMS) {
  ChannelPart part = THIS_PART;
  Spread spread = spreads ? spread_of_channel(part, spreads) : spread_of_part(part, x);
  Moments moments{spread.sum / spread.count, spread.squares / spread.count};
  if (part.leads_channel()) {
    statistics[part.channel] = moments.mean;
    statistics[part.channels + part.channel] = moments.variance;
  }
  float scale = weight[part.channel] * inverse_deviation(moments.variance, epsilon);
  float shift = bias[part.channel];

  struct Loaded {
    Quad values, shortcuts;
    unsigned at;
    int count;
  };
  auto load = [&](unsigned at, int count) {
    return Loaded{load_quad(x + at, count), shortcut ? load_quad(shortcut + at, count) : repeated(0.0f), at, count};
  };
  part.for_each_quad<2>(load, [&](Loaded quad) {
    Quad results = quad_of([&](int k) {
      float result = fmaf(quad.values[k] - moments.mean, scale, shift) + quad.shortcuts[k];
      return relu ? larger(result, 0.0f) : result;
    });
    store_quad(y + quad.at, quad.count, results);
  });
}

// A quad of each input of the backward pass.
struct BackwardQuads {
  Quad y_grad, activated, x;
  unsigned at;
  int count;

  // The gradient by the batch norm's result, before any ReLU.
  __device__ float grad(int k) const { return activated[k] > 0 ? y_grad[k] : 0.0f; }
};

struct BackwardInputs {
  const float *y_grad, *activated, *x;

  __device__ BackwardQuads operator()(unsigned at, int count) const {
    Quad passed = activated ? load_quad(activated + at, count) : repeated(1.0f);
    return {load_quad(y_grad + at, count), passed, load_quad(x + at, count), at, count};
  }
};

// The sum of some gradients, and that of their products with the values' distances from the mean.
struct GradSums {
  float sum, dot;
};

// Adds up the threads' sums. Every thread of the block must call this.
__device__ inline GradSums sums_of_block(GradSums mine) {
  return {whole_block().sum(mine.sum), whole_block().sum(mine.dot)};
}

// This thread's share of its part's sums.
__device__ inline GradSums sums_of_thread(const ChannelPart& part, BackwardInputs inputs, float mean) {
  GradSums sums{};
  part.for_each_quad<2>(inputs, [&](const BackwardQuads& quads) {
    sums.sum += quad_sum(quads.count, [&](int k) { return quads.grad(k); });
    sums.dot += quad_sum(quads.count, [&](int k) { return quads.grad(k) * (quads.x[k] - mean); });
  });
  return sums;
}

// Fills part_sums[channels, parts].
KERNEL(batch_norm_grad_sums, GradSums* part_sums, const float* y_grad, const float* activated, const float* x,
       const float* statistics, PARTS_PARAMS) {
  ChannelPart part = THIS_PART;
  GradSums sums = sums_of_block(sums_of_thread(part, {y_grad, activated, x}, statistics[part.channel]));
  if (threadIdx.x == 0) part_sums[part.index_of(part.number)] = sums;
}

// Fills x_grad and variable_grads[2, channels]. part_sums is absent if a channel has one part.
KERNEL(batch_norm_grad, float* x_grad, float* variable_grads, const GradSums* part_sums, const float* y_grad,
       const float* activated, const float* x, const float* statistics, const float* weight, float epsilon,
       PARTS_PARAMS) {
  ChannelPart part = THIS_PART;
  BackwardInputs inputs{y_grad, activated, x};
  float mean = statistics[part.channel];
  float inverse = inverse_deviation(statistics[part.channels + part.channel], epsilon);
  float scale = weight[part.channel] * inverse;

  GradSums sums{};
  if (!part_sums) {
    sums = sums_of_thread(part, inputs, mean);
  } else if (threadIdx.x < part.parts) {
    sums = part_sums[part.index_of(threadIdx.x)];
  }
  sums = sums_of_block(sums);
  float weight_grad = sums.dot * inverse;
  if (part.leads_channel()) {
    variable_grads[part.channel] = weight_grad;
    variable_grads[part.channels + part.channel] = sums.sum;
  }

  float mean_grad = sums.sum / part.channel_values;
  float slope = weight_grad * inverse / part.channel_values;
  part.for_each_quad<2>(inputs, [&](const BackwardQuads& quads) {
    Quad results = quad_of([&](int k) { return (quads.grad(k) - fmaf(quads.x[k] - mean, slope, mean_grad)) * scale; });
    store_quad(x_grad + quads.at, quads.count, results);
  });
}
