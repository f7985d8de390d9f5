// plan.Attention. x is [batch, length, 3, heads, size], and y is [batch, length, heads, size].
//
// A block owns 32 places of one head, and meets the head's other places 32 at a time. The
// scores of such a meeting stay in registers, and the softmax is brought up to date after
// each, so no length x length matrix is ever stored.
//
// A head's vectors are cut into chunks of 32 values. A block writes Chunks of them for its
// places. A larger head has several blocks, which each compute the same scores.
#pragma once
#include "patch.cuh"

#define ATTENTION_PARAMS const float *x, unsigned length, unsigned heads, unsigned size, float scale, int causal
#define ATTENTION_ARGS x, length, heads, size, scale, causal

// The thirds of x and of its gradient.
enum Third { kQueries, kKeys, kValues };

// What one block works on.
template <unsigned Chunks>
struct AttentionBlock {
  unsigned length, size, width;
  float scale;
  bool causal;
  unsigned first_place, first_chunk;  // the block's own
  unsigned head;                      // counted through the whole batch
  unsigned first_x, first_y;          // the indexes at which the head's part of place 0 starts
  Vectors<const float> queries, keys, values;

  __device__ AttentionBlock(ATTENTION_PARAMS) : length(length), size(size), width(heads * size), scale(scale), causal(causal) {
    unsigned blocks_down = (length + kPatchSide - 1) / kPatchSide;
    unsigned blocks_across = (size + Chunks * kPatchSide - 1) / (Chunks * kPatchSide);
    unsigned band = blockIdx.x / blocks_across;
    first_chunk = blockIdx.x % blocks_across * Chunks;
    first_place = band % blocks_down * kPatchSide;
    head = band / blocks_down;
    first_x = head / heads * length * 3 * width + head % heads * size;
    first_y = head / heads * length * width + head % heads * size;
    queries = in_x(x, kQueries).for_reading();
    keys = in_x(x, kKeys).for_reading();
    values = in_x(x, kValues).for_reading();
  }

  template <typename Float>
  __device__ Vectors<Float> in_x(Float* buffer, Third third) const {
    return {buffer + (first_x + third * width), 3 * width, length, size};
  }

  template <typename Float>
  __device__ Vectors<Float> in_y(Float* buffer) const {
    return {buffer + first_y, width, length, size};
  }

  // The end of the keys that the block's queries see.
  __device__ unsigned end_of_keys() const { return causal ? min(first_place + kPatchSide, length) : length; }

  // Reads the block's chunks of the vectors of 32 places.
  __device__ void fetch(Patch (&patches)[Chunks], const Vectors<const float>& from, unsigned first) const {
#pragma unroll
    for (unsigned chunk = 0; chunk < Chunks; chunk++) patches[chunk] = from.fetch(first, first_chunk + chunk);
  }

  // Writes the block's chunks of the vectors of its own places.
  __device__ void store(const Vectors<float>& to, const Patch (&patches)[Chunks]) const {
#pragma unroll
    for (unsigned chunk = 0; chunk < Chunks; chunk++) to.store(first_place, first_chunk + chunk, patches[chunk]);
  }

  // The scores of the block's queries for 32 keys. A key that is not seen has minus infinity.
  __device__ Patch scores(PatchProducts& products, unsigned first_key) const {
    Patch patch = products.dots(queries, first_place, keys, first_key);
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      unsigned seen = causal ? min(first_place + patch_row(i) + 1, length) : length;
#pragma unroll
      for (unsigned j = 0; j < 4; j++) {
        patch.rows[i][j] = first_key + patch_col(j) < seen ? scale * patch.rows[i][j] : -INFINITY;
      }
    }
    return patch;
  }
};

// The softmax of one query, over the keys that it has met so far.
struct RunningSoftmax {
  float top = -0x1.fffffep127f;  // the largest score; it starts finite so that it can be taken from minus infinity
  float total = 0;               // of this thread's weights

  // Replaces more scores by their weights, exp(score - top). It returns the factor by which
  // the weights of all earlier keys have shrunk.
  __device__ float meet(Quad& scores) {
    float mine = fmaxf(fmaxf(scores[0], scores[1]), fmaxf(scores[2], scores[3]));
    float new_top = across_row(fmaxf(top, mine), [](float a, float b) { return fmaxf(a, b); });
    float shrink = expf(top - new_top);
    top = new_top;
    total *= shrink;
#pragma unroll
    for (unsigned j = 0; j < 4; j++) {
      scores[j] = expf(scores[j] - top);
      total += scores[j];
    }
    return shrink;
  }
};

template <unsigned Chunks>
__device__ inline void scale_row(Patch (&patches)[Chunks], unsigned i, float factor) {
#pragma unroll
  for (unsigned at = 0; at < 4 * Chunks; at++) patches[at / 4].rows[i][at % 4] *= factor;
}

template <unsigned Chunks>
__device__ inline void attention(PatchProducts& products, float* y, ATTENTION_PARAMS) {
  AttentionBlock<Chunks> block(ATTENTION_ARGS);
  RunningSoftmax softmax[4];
  Patch outputs[Chunks] = {};
  for (unsigned first_key = 0; first_key < block.end_of_keys(); first_key += kPatchSide) {
    Patch values[Chunks];
    block.fetch(values, block.values, first_key);
    Patch weights = block.scores(products, first_key);
#pragma unroll
    for (unsigned i = 0; i < 4; i++) scale_row(outputs, i, softmax[i].meet(weights.rows[i]));
    products.add_weighted(outputs, weights, values);
  }
#pragma unroll
  for (unsigned i = 0; i < 4; i++) scale_row(outputs, i, 1 / sum_across_row(softmax[i].total));
  block.store(block.in_y(y), outputs);
}

// What all the terms of one query's gradients have in common.
struct alignas(16) QuerySummary {
  float top, inverse_total;
  float expected;  // the mean, by the keys' shares, of the gradients by those shares

  __device__ float share(float score) const { return expf(score - top) * inverse_total; }

  // The gradient by a score, given its share and the gradient by that.
  __device__ float score_grad(float share, float share_grad) const { return share * (share_grad - expected); }
};

// Summarises the four queries of this thread's rows.
template <unsigned Chunks>
__device__ inline void summarise(QuerySummary (&summaries)[4], PatchProducts& products, const AttentionBlock<Chunks>& block,
                                 const Vectors<const float>& output_grads) {
  RunningSoftmax softmax[4];
  float weighted[4] = {};
  for (unsigned first_key = 0; first_key < block.end_of_keys(); first_key += kPatchSide) {
    Patch weights = block.scores(products, first_key);
    Patch share_grads = products.dots(output_grads, block.first_place, block.values, first_key);
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
      weighted[i] *= softmax[i].meet(weights.rows[i]);
#pragma unroll
      for (unsigned j = 0; j < 4; j++) weighted[i] = fmaf(weights.rows[i][j], share_grads.rows[i][j], weighted[i]);
    }
  }
#pragma unroll
  for (unsigned i = 0; i < 4; i++) {
    float inverse_total = 1 / sum_across_row(softmax[i].total);
    summaries[i] = {softmax[i].top, inverse_total, sum_across_row(weighted[i]) * inverse_total};
  }
}

// Gives the gradient by the queries. It also leaves summaries[batch, heads, length] for the next kernel.
template <unsigned Chunks>
__device__ inline void attention_query_grad(PatchProducts& products, float* x_grad, QuerySummary* summaries,
                                            const float* y_grad, ATTENTION_PARAMS) {
  AttentionBlock<Chunks> block(ATTENTION_ARGS);
  Vectors<const float> output_grads = block.in_y(y_grad).for_reading();
  QuerySummary mine[4];
  summarise(mine, products, block, output_grads);
#pragma unroll
  for (unsigned i = 0; i < 4; i++) {
    unsigned place = block.first_place + patch_row(i);
    if (block.first_chunk == 0 && patch_lane() == 0 && place < length) summaries[block.head * length + place] = mine[i];
  }

  Patch query_grads[Chunks] = {};
  for (unsigned first_key = 0; first_key < block.end_of_keys(); first_key += kPatchSide) {
    Patch keys[Chunks];
    block.fetch(keys, block.keys, first_key);
    Patch scores = block.scores(products, first_key);
    Patch grads = products.dots(output_grads, block.first_place, block.values, first_key);
#pragma unroll
    for (unsigned at = 0; at < 16; at++) {
      unsigned i = at / 4, j = at % 4;
      grads.rows[i][j] = scale * mine[i].score_grad(mine[i].share(scores.rows[i][j]), grads.rows[i][j]);
    }
    products.add_weighted(query_grads, grads, keys);
  }
  block.store(block.in_x(x_grad, kQueries), query_grads);
}

// Gives the gradients by the keys and the values. Here a patch's rows are keys, and its columns queries.
template <unsigned Chunks>
__device__ inline void attention_key_grad(PatchProducts& products, float* x_grad, const QuerySummary* summaries,
                                          const float* y_grad, ATTENTION_PARAMS) {
  AttentionBlock<Chunks> block(ATTENTION_ARGS);
  Vectors<const float> output_grads = block.in_y(y_grad).for_reading();
  Patch key_grads[Chunks] = {};
  Patch value_grads[Chunks] = {};
  for (unsigned first_query = causal ? block.first_place : 0; first_query < length; first_query += kPatchSide) {
    Patch shares = products.dots(block.keys, block.first_place, block.queries, first_query);
    Patch grads = products.dots(block.values, block.first_place, output_grads, first_query);
    Patch vectors[Chunks];
    block.fetch(vectors, output_grads, first_query);
#pragma unroll
    for (unsigned j = 0; j < 4; j++) {
      unsigned query = first_query + patch_col(j);
      QuerySummary summary = summaries[block.head * length + min(query, length - 1)];
#pragma unroll
      for (unsigned i = 0; i < 4; i++) {
        bool seen = query < length && (!causal || block.first_place + patch_row(i) <= query);
        shares.rows[i][j] = summary.share(seen ? scale * shares.rows[i][j] : -INFINITY);
        grads.rows[i][j] = scale * summary.score_grad(shares.rows[i][j], grads.rows[i][j]);
      }
    }
    products.add_weighted(value_grads, shares, vectors);
    block.fetch(vectors, block.queries, first_query);
    products.add_weighted(key_grads, grads, vectors);
  }
  block.store(block.in_x(x_grad, kKeys), key_grads);
  block.store(block.in_x(x_grad, kValues), value_grads);
}

#define ATTENTION_KERNEL(...) SIZED_KERNEL(kPatchThreads, 4, __VA_ARGS__, ATTENTION_PARAMS)

// Defines the three kernels whose blocks write that many values of each vector.
#define ATTENTION(values)                                                                                        \
  ATTENTION_KERNEL(attention_##values, float* y) {                                                               \
    __shared__ PatchProducts products;                                                                           \
    attention<values / kPatchSide>(products, y, ATTENTION_ARGS);                                                 \
  }                                                                                                              \
  ATTENTION_KERNEL(attention_query_grad_##values, float* x_grad, QuerySummary* summaries, const float* y_grad) { \
    __shared__ PatchProducts products;                                                                           \
    attention_query_grad<values / kPatchSide>(products, x_grad, summaries, y_grad, ATTENTION_ARGS);              \
  }                                                                                                              \
  ATTENTION_KERNEL(attention_key_grad_##values, float* x_grad, QuerySummary* summaries, const float* y_grad) {   \
    __shared__ PatchProducts products;                                                                           \
    attention_key_grad<values / kPatchSide>(products, x_grad, summaries, y_grad, ATTENTION_ARGS);                \
  }

ATTENTION(32)
ATTENTION(64)
