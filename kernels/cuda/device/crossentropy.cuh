// plan.CrossEntropy: losses[rows] and grad[rows, classes] from logits[rows, classes]. There is
// a team for each row.
//
// If one block holds every row, it can also do the small ops that follow a loss. It then gets the
// buffers `mean` and `share`, which are otherwise absent. See meanLoss in crossentropy.go.
#pragma once
#include "team.cuh"

// A row's softmax is exp(logit - top) / total.
struct Softmax {
  float top, total;
};

// Every thread of the block must call this.
__device__ inline Softmax softmax_of_row(Team team, const float* logits, unsigned length) {
  float top = -INFINITY;
  team.for_each_quad(length, [&](unsigned col, int count) {
    Quad values = load_quad(logits + col, count, -INFINITY);
    top = larger(top, larger(larger(values[0], values[1]), larger(values[2], values[3])));
  });
  top = team.combine<f_max>(top);
  float total = 0;
  team.for_each_quad(length, [&](unsigned col, int count) {
    Quad values = load_quad(logits + col, count);
    total += quad_sum(count, [&](int k) { return expf(values[k] - top); });
  });
  return {top, team.sum(total)};
}

// This one takes targets[rows, classes].
KERNEL(cross_entropy, float* losses, float* grad, float* mean, const float* logits, const float* targets, int rows,
       int classes, unsigned team_size, float log_floor, float scale) {
  Team team{team_size};
  TeamRow row = row_of_team(team, rows, classes);
  Softmax softmax = softmax_of_row(team, logits + row.first, row.length);
  float log_total = logf(softmax.total);

  float loss = 0;
  float mass = 0;  // of the targets whose terms lie above the floor
  team.for_each_quad(row.length, [&](unsigned col, int count) {
    Quad values = load_quad(logits + (row.first + col), count);
    Quad wanted = load_quad(targets + (row.first + col), count);
    Quad log_p = quad_of([&](int k) { return values[k] - softmax.top - log_total; });
    loss -= quad_sum(4, [&](int k) { return wanted[k] != 0 ? wanted[k] * larger(log_p[k], log_floor) : 0.0f; });
    mass += quad_sum(4, [&](int k) { return log_p[k] >= log_floor ? wanted[k] : 0.0f; });
  });
  loss = team.sum(loss);
  float factor = team.sum(mass) / softmax.total;

  team.for_each_quad(row.length, [&](unsigned col, int count) {
    Quad values = load_quad(logits + (row.first + col), count);
    Quad wanted = load_quad(targets + (row.first + col), count);
    Quad slopes = quad_of([&](int k) {
      float target = values[k] - softmax.top - log_total < log_floor ? 0.0f : wanted[k];
      return (expf(values[k] - softmax.top) * factor - target) * scale;
    });
    store_quad(grad + (row.first + col), count, slopes);
  });

  bool leads_row = row.length > 0 && team.member() == 0;
  if (leads_row) losses[row.number] = loss;
  if (mean) {
    float total = whole_block().sum(leads_row ? loss : 0.0f);
    if (threadIdx.x == 0) *mean = total * scale;
  }
}

constexpr int kIgnoredLabel = -100;  // plan.IgnoredLabel

// Returns what plan.LabelShare finds. Every thread of the block must call this.
__device__ inline float share_of_labels(const int* labels, int rows) {
  int mine = 0;
  auto load = [&](unsigned i) { return labels[i]; };
  for_each_loaded(threadIdx.x, blockDim.x, rows, load, [&](int label) { mine += label != kIgnoredLabel; });
  // A float cannot hold every count, but it can hold the sums of their high and of their low bits.
  int high = whole_block().sum(mine / 4096);
  int low = whole_block().sum(mine % 4096);
  int counted = high * 4096 + low;
  return counted > 0 ? float(rows) / float(counted) : 0.0f;
}

// plan.LabelShare, as one block.
KERNEL(label_share, float* out, const int* labels, int rows) {
  float share = share_of_labels(labels, rows);
  if (threadIdx.x == 0) *out = share;
}

// This one takes labels[rows].
KERNEL(cross_entropy_labels, float* losses, float* grad, float* mean, float* share, const float* logits,
       const int* labels, int rows, int classes, unsigned team_size, float scale) {
  Team team{team_size};
  TeamRow row = row_of_team(team, rows, classes);
  int label = labels[row.number];
  bool in_range = label >= 0 && label < classes;
  float correction = share ? share_of_labels(labels, rows) : 1.0f;
  Softmax softmax = softmax_of_row(team, logits + row.first, row.length);

  float factor = (in_range ? 1.0f : 0.0f) / softmax.total;
  team.for_each_quad(row.length, [&](unsigned col, int count) {
    Quad values = load_quad(logits + (row.first + col), count);
    Quad slopes = quad_of([&](int k) {
      float target = in_range && int(col) + k == label ? 1.0f : 0.0f;
      return (expf(values[k] - softmax.top) * factor - target) * scale * correction;
    });
    store_quad(grad + (row.first + col), count, slopes);
  });

  float loss = 0;
  if (row.length > 0 && team.member() == 0) {
    if (in_range) {
      loss = 0.0f - (logits[row.first + label] - softmax.top - logf(softmax.total));
    } else if (label != kIgnoredLabel) {
      loss = NAN;
    }
    losses[row.number] = loss;
  }
  if (mean) {
    float total = whole_block().sum(loss);
    if (threadIdx.x == 0) *mean = total * scale * correction;
  }
  if (share && threadIdx.x == 0) *share = correction;
}
