// Vector kernels, and inner products. Each block leaves a partial sum, and sum_partials adds
// those in a fixed order.
#pragma once
#include "common.cuh"

enum Form { ABSENT, WIDE, NARROW, RESULT };

// Vector is float64 or float32 or, in an inner product, the kernel's own result.
struct Vector {
  void* data;
  i64 form;

  // Reading bits first, and taking their value later, keeps many loads in flight together.
  DEVICE u64 bits(i64 i) const { return form == NARROW ? static_cast<unsigned*>(data)[i] : static_cast<u64*>(data)[i]; }
  DEVICE double value(u64 bits) const { return form == NARROW ? double(__uint_as_float(unsigned(bits))) : __longlong_as_double(i64(bits)); }
  DEVICE double get(i64 i) const { return value(bits(i)); }
  DEVICE void set(i64 i, double v) const {
    if (form == NARROW) static_cast<float*>(data)[i] = float(v);
    else if (form == WIDE) static_cast<double*>(data)[i] = v;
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
  STARTS_EARLY;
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

// The blocks take span turns at tiles of BLOCK * PER_THREAD elements.
struct CombineArgs { Vector y, copy; Term terms[3]; Dots dots; i64 n, span; float* scaled; const float* d; double alpha; };

// An instance takes the forms from its arguments where they are ABSENT here, at the cost of many registers. Else
// y and the first term have the form FIRST, and all other vectors the form REST. With ALSO, scaled = alpha d y.
template <int TERMS, Form FIRST = ABSENT, Form REST = ABSENT, bool ALSO = false>
DEVICE void combine(const CombineArgs& a) {
  STARTS_EARLY;
  auto in = [](Vector v, Form form) { return Vector{v.data, form == ABSENT ? v.form : form}; };
  __shared__ double factor[TERMS];
  double sums[2] = {0, 0};
#pragma unroll 1
  for (int s = 0; s < int(a.span); s++) {
    const i64 first = (i64(s) * gridDim.x + blockIdx.x) * (BLOCK * PER_THREAD) + threadIdx.x;
    const int left = int(min(a.n - first, i64(BLOCK * PER_THREAD)));
    u64 x[TERMS][PER_THREAD] = {};
    float d[PER_THREAD] = {};
#pragma unroll
    for (int u = 0; u < PER_THREAD; u++) {
      if (u * BLOCK >= left) continue;
#pragma unroll
      for (int t = 0; t < TERMS; t++) x[t][u] = in(a.terms[t].x, t ? REST : FIRST).bits(first + u * BLOCK);
      if (ALSO) d[u] = __ldg(a.d + first + u * BLOCK);
    }
    if (s == 0) {
#pragma unroll
      for (int t = 0; t < TERMS; t++)
        if (threadIdx.x == WARP * t) factor[t] = a.terms[t].factor();
      __syncthreads();
    }
    double y[PER_THREAD] = {};
#pragma unroll
    for (int u = 0; u < PER_THREAD; u++)
#pragma unroll
      for (int t = 0; t < TERMS; t++) y[u] += factor[t] * in(a.terms[t].x, t ? REST : FIRST).value(x[t][u]);
#pragma unroll
    for (int k = 0; k < 2; k++) {
      const int form = int(a.dots.with[k].form);
      if (form == ABSENT) break;
      u64 with[PER_THREAD] = {};
#pragma unroll
      for (int u = 0; u < PER_THREAD; u++)
        if (u * BLOCK < left && form != RESULT) with[u] = in(a.dots.with[k], REST).bits(first + u * BLOCK);
#pragma unroll
      for (int u = 0; u < PER_THREAD; u++)
        if (u * BLOCK < left) sums[k] += y[u] * (form == RESULT ? y[u] : in(a.dots.with[k], REST).value(with[u]));
    }
#pragma unroll
    for (int u = 0; u < PER_THREAD; u++) {
      if (u * BLOCK >= left) continue;
      in(a.y, FIRST).set(first + u * BLOCK, y[u]);
      if (a.copy.data) in(a.copy, REST).set(first + u * BLOCK, y[u]);
      if (ALSO) a.scaled[first + u * BLOCK] = float(a.alpha) * (d[u] * float(y[u]));
    }
  }
  a.dots.finish(sums);
}

KERNEL(combine_1, CombineArgs) { combine<1>(a); }
KERNEL(combine_2, CombineArgs) { combine<2>(a); }
KERNEL(combine_3, CombineArgs) { combine<3>(a); }
KERNEL(combine_2ff, CombineArgs) { combine<2, NARROW, NARROW>(a); }
KERNEL(combine_2df, CombineArgs) { combine<2, WIDE, NARROW>(a); }
KERNEL(combine_3dd, CombineArgs) { combine<3, WIDE, WIDE>(a); }
KERNEL(combine_2also, CombineArgs) { combine<2, NARROW, NARROW, true>(a); }
KERNEL(combine_3also, CombineArgs) { combine<3, NARROW, NARROW, true>(a); }

struct ScaleRowsArgs { Vector y, d, x; double alpha; i64 size; Dots dots; i64 n, span; };

// The usual case: float32 throughout, no blocks and no dots.
KERNEL(scale_rows_f, ScaleRowsArgs) {
  STARTS_EARLY;
  const i64 first = i64(blockIdx.x) * (BLOCK * PER_THREAD) + threadIdx.x;
  float y[PER_THREAD];
#pragma unroll
  for (int u = 0; u < PER_THREAD; u++) {
    const i64 i = first + u * BLOCK < a.n ? first + u * BLOCK : 0;
    y[u] = __ldg(static_cast<float*>(a.d.data) + i) * static_cast<float*>(a.x.data)[i];
  }
#pragma unroll
  for (int u = 0; u < PER_THREAD; u++)
    if (first + u * BLOCK < a.n) static_cast<float*>(a.y.data)[first + u * BLOCK] = float(a.alpha) * y[u];
}

KERNEL(scale_rows, ScaleRowsArgs) {
  STARTS_EARLY;
  const int size = int(a.size);
  double sums[2] = {0, 0};
  for (int s = 0; s < a.span; s++) {
    const i64 first = (i64(s) * gridDim.x + blockIdx.x) * (BLOCK * PER_THREAD) + threadIdx.x;
    double y[PER_THREAD] = {};
#pragma unroll 1
    for (int c = 0; c < size; c++) {
      u64 d[PER_THREAD], x[PER_THREAD];
#pragma unroll
      for (int u = 0; u < PER_THREAD; u++) {
        const unsigned i = unsigned(first + u * BLOCK < a.n ? first + u * BLOCK : 0);
        d[u] = a.d.bits(i64(i) * size + c), x[u] = a.x.bits(i - i % size + c);
      }
#pragma unroll
      for (int u = 0; u < PER_THREAD; u++) y[u] += a.d.value(d[u]) * a.x.value(x[u]);
    }
#pragma unroll
    for (int u = 0; u < PER_THREAD; u++)
      if (first + u * BLOCK < a.n) a.dots.add(sums, first + u * BLOCK, a.alpha * y[u]), a.y.set(first + u * BLOCK, a.alpha * y[u]);
  }
  a.dots.finish(sums);
}

struct NoiseArgs { Vector y; i64 n, first; };
KERNEL(noise, NoiseArgs) {
  i64 i = thread_index();
  if (i < a.n) a.y.set(i, double(hash(unsigned(a.first + i) + 1) >> 8) / (1 << 23) - 1);
}

struct EachValueArgs { double* v; i64 n; };
KERNEL(reciprocals, EachValueArgs) {
  if (thread_index() < a.n) a.v[thread_index()] = 1 / a.v[thread_index()];
}

KERNEL(magnitudes, EachValueArgs) {
  if (thread_index() < a.n) a.v[thread_index()] = fabs(a.v[thread_index()]);
}

// Each block leaves the sum and the largest of its items' magnitudes.
struct NormsArgs { const double* v; i64 items, width, span; double* partial; };
KERNEL(norms, NormsArgs) {
  double sum = 0, largest = 0;
#pragma unroll 4
  for (int s = 0; s < a.span; s++) {
    const i64 i = (blockIdx.x * a.span + s) * BLOCK + threadIdx.x;
    if (i >= a.items) break;
    const double x = __ldg(a.v + i * a.width), y = a.width == 2 ? __ldg(a.v + 2 * i + 1) : 0, size = a.width == 2 ? sqrt(x * x + y * y) : fabs(x);
    sum += size, largest = fmax(largest, size);
  }
  sum = block_sum(sum), largest = block_largest(largest);
  if (threadIdx.x == 0) a.partial[2 * blockIdx.x] = sum, a.partial[2 * blockIdx.x + 1] = largest;
}
