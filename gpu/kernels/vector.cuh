// Vector kernels, and inner products. Each block leaves a partial sum, and sum_partials adds
// those in a fixed order.
#pragma once
#include "common.cuh"

enum Form { ABSENT, WIDE, NARROW, RESULT };

// Vector is float64 or float32 or, in an inner product, the kernel's own result.
struct Vector {
  void* data;
  i64 form;

  DEVICE double get(i64 i) const { return form == NARROW ? double(static_cast<float*>(data)[i]) : static_cast<double*>(data)[i]; }
  DEVICE void set(i64 i, double v) const {
    if (form == NARROW) static_cast<float*>(data)[i] = float(v);
    else if (form == WIDE) static_cast<double*>(data)[i] = v;
  }
  // get reads N elements a block apart, with all loads in flight together.
  template <int N>
  DEVICE void get(double (&v)[N], i64 first, i64 n) const {
    if (form == NARROW) {
      float narrow[N];
#pragma unroll
      for (int u = 0; u < N; u++) narrow[u] = first + u * BLOCK < n ? static_cast<float*>(data)[first + u * BLOCK] : 0;
#pragma unroll
      for (int u = 0; u < N; u++) v[u] = narrow[u];
    } else {
#pragma unroll
      for (int u = 0; u < N; u++) v[u] = form == WIDE && first + u * BLOCK < n ? static_cast<double*>(data)[first + u * BLOCK] : 0;
    }
  }
};

struct Dots {
  Vector with[2];
  double* partial;  // two for each block

  DEVICE void add(double (&sums)[2], i64 i, double y) const {
#pragma unroll
    for (int k = 0; k < 2; k++)
      if (with[k].form != ABSENT) sums[k] += y * (with[k].form == RESULT ? y : with[k].get(i));
  }
  DEVICE void finish(const double (&sums)[2]) const {
#pragma unroll
    for (int k = 0; k < 2; k++) {
      if (with[k].form == ABSENT) return;
      double sum = block_sum(sums[k]);
      if (threadIdx.x == 0) partial[2 * blockIdx.x + k] = sum;
    }
  }
};

// Block k reduces column k of a table: by sums, or from first_max on by maxima.
struct SumArgs { double* out; const double* partial; i64 rows, width, first_max; };
KERNEL(sum_partials, SumArgs) {
  bool largest = blockIdx.x >= a.first_max;
  double v = 0;
#pragma unroll 8
  for (int r = threadIdx.x; r < a.rows; r += BLOCK) {
    double x = __ldg(a.partial + r * a.width + blockIdx.x);
    v = largest ? fmax(v, x) : v + x;
  }
  v = largest ? block_largest(v) : block_sum(v);
  if (threadIdx.x == 0) a.out[blockIdx.x] = v;
}

struct Term {
  Vector x;
  double scale;
  const double *num[2], *den[2];

  DEVICE double factor() const {
    double c = scale;
#pragma unroll
    for (int k = 0; k < 2; k++) {
      double ratio = num[k] ? *num[k] : 1;
      if (den[k]) {
        if (*den[k] == 0) return 0;
        ratio /= *den[k];
      }
      c *= ratio;
    }
    return c;
  }
};

constexpr int PER_THREAD = 4;

// Each block takes span consecutive tiles of BLOCK * PER_THREAD elements.
struct CombineArgs { Vector y, copy; Term terms[3]; Dots dots; i64 n, span; };
KERNEL(combine, CombineArgs) {
  double factor[3], sums[2] = {0, 0};
#pragma unroll
  for (int t = 0; t < 3; t++) factor[t] = a.terms[t].factor();
  for (int s = 0; s < a.span; s++) {
    i64 first = (blockIdx.x * a.span + s) * (BLOCK * PER_THREAD) + threadIdx.x;
    double x[3][PER_THREAD], y[PER_THREAD];
#pragma unroll
    for (int t = 0; t < 3; t++) a.terms[t].x.get(x[t], first, a.n);
#pragma unroll
    for (int u = 0; u < PER_THREAD; u++) {
      y[u] = factor[0] * x[0][u] + factor[1] * x[1][u] + factor[2] * x[2][u];
      if (first + u * BLOCK < a.n) a.dots.add(sums, first + u * BLOCK, y[u]);
    }
#pragma unroll
    for (int u = 0; u < PER_THREAD; u++)
      if (first + u * BLOCK < a.n) a.y.set(first + u * BLOCK, y[u]), a.copy.set(first + u * BLOCK, y[u]);
  }
  a.dots.finish(sums);
}

struct ScaleRowsArgs { Vector y, d, x; double alpha; i64 size; Dots dots; i64 n, span; };
KERNEL(scale_rows, ScaleRowsArgs) {
  double sums[2] = {0, 0};
  for (int s = 0; s < a.span; s++) {
    i64 first = (blockIdx.x * a.span + s) * (BLOCK * PER_THREAD) + threadIdx.x;
    double d[PER_THREAD], y[PER_THREAD];
    if (a.size == 1) a.d.get(d, first, a.n), a.x.get(y, first, a.n);
#pragma unroll
    for (int u = 0; u < PER_THREAD; u++) {
      i64 i = first + u * BLOCK;
      if (i >= a.n) break;
      double v = 0;
      if (a.size == 1) v = d[u] * y[u];
      else
        for (int c = 0, node = int(i) / int(a.size); c < a.size; c++) v += a.d.get(i * a.size + c) * a.x.get(node * a.size + c);
      a.dots.add(sums, i, a.alpha * v);
      a.y.set(i, a.alpha * v);
    }
  }
  a.dots.finish(sums);
}

struct NoiseArgs { Vector y; i64 n, first; };
KERNEL(noise, NoiseArgs) {
  i64 i = thread_index();
  if (i < a.n) a.y.set(i, double(hash(unsigned(a.first + i) + 1) >> 8) / (1 << 23) - 1);
}
