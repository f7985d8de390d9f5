// plan.LayerNorm and its gradient. There is a team for each row of x[rows, width]. It reads its row
// several times, and after the first finds it in the cache.
#pragma once
#include "moments.cuh"

// Every thread of the block must call this.
__device__ inline Moments moments_of_row(Team team, const float* x, unsigned length, int width) {
  float sum = 0;
  team.for_each_quad(length, [&](unsigned col, int count) {
    Quad values = load_quad(x + col, count);
    sum += quad_sum(4, [&](int k) { return values[k]; });
  });
  float mean = team.sum(sum) / width;
  float squares = 0;
  team.for_each_quad(length, [&](unsigned col, int count) {
    squares += squared_distances(load_quad(x + col, count), count, mean);
  });
  return {mean, team.sum(squares) / width};
}

KERNEL(layer_norm, float* y, const float* x, const float* weight, const float* bias, int rows, int width,
       unsigned team_size, float epsilon) {
  Team team{team_size};
  TeamRow row = row_of_team(team, rows, width);
  Moments moments = moments_of_row(team, x + row.first, row.length, width);
  float inverse = inverse_deviation(moments.variance, epsilon);
  team.for_each_quad(row.length, [&](unsigned col, int count) {
    Quad values = load_quad(x + (row.first + col), count);
    Quad weights = load_quad(weight + col, count);
    Quad biases = bias ? load_quad(bias + col, count) : repeated(0.0f);
    Quad results = quad_of([&](int k) { return fmaf((values[k] - moments.mean) * inverse, weights[k], biases[k]); });
    store_quad(y + (row.first + col), count, results);
  });
}

KERNEL(layer_norm_grad, float* x_grad, float* weight_grads, const float* y_grad, const float* x, const float* weight,
       int rows, int width, unsigned team_size, float epsilon) {
  Team team{team_size};
  TeamRow row = row_of_team(team, rows, width);
  Moments moments = moments_of_row(team, x + row.first, row.length, width);
  float inverse = inverse_deviation(moments.variance, epsilon);

  // weighted is the gradient by the normalized values.
  struct Terms {
    Quad normalized, grads, weighted;
  };
  auto load_terms = [&](unsigned col, int count) {
    Quad values = load_quad(x + (row.first + col), count);
    Quad grads = load_quad(y_grad + (row.first + col), count);
    Quad weights = load_quad(weight + col, count);
    Quad normalized = quad_of([&](int k) { return (values[k] - moments.mean) * inverse; });
    return Terms{normalized, grads, quad_of([&](int k) { return grads[k] * weights[k]; })};
  };

  float sum = 0;
  float dot = 0;
  team.for_each_quad(row.length, [&](unsigned col, int count) {
    Terms terms = load_terms(col, count);
    sum += quad_sum(count, [&](int k) { return terms.weighted[k]; });
    dot += quad_sum(count, [&](int k) { return terms.weighted[k] * terms.normalized[k]; });
  });
  float mean_grad = team.sum(sum) / width;
  float mean_product = team.sum(dot) / width;

  team.for_each_quad(row.length, [&](unsigned col, int count) {
    Terms terms = load_terms(col, count);
    auto by_x = [&](int k) { return (terms.weighted[k] - fmaf(terms.normalized[k], mean_product, mean_grad)) * inverse; };
    auto by_weight = [&](int k) { return terms.grads[k] * terms.normalized[k]; };
    store_quad(x_grad + (row.first + col), count, quad_of(by_x));
    store_quad(weight_grads + (row.first + col), count, quad_of(by_weight));
  });
}
