// New values for a packed matrix, and how far they have moved.
#pragma once
#include "abridged.cuh"
#include "pack.cuh"

// m is packed. Each block takes span consecutive groups of slices, one for each warp, and leaves one drift.
struct RefillArgs {
  Csr m;
  i64 size;
  const double* values;
  flag expanded;
  double scale;
  double* sizes;
  Vector copy, inverse, first_inverse;
  double *weights, *partial;
  i64 span;
  Abridged words;  // of copy
  i64 room;        // of a Stage
};

// Sizes is sums over a row of values.
struct Sizes {
  double sum = 0, size = 0, largest = 0, sign = 0;

  DEVICE void add(double x) { sum += x, size += fabs(x), sign += x * fabs(x), largest = fmax(largest, fabs(x)); }
};

struct Drift {
  double t[DRIFT_FIELDS] = {};

  // add_row takes the lanes' shares of a scalar row, and returns its size.
  DEVICE double add_row(const RefillArgs& a, const Slice& s, i64 row, const Sizes& own) {
    const double sum = fabs(s.sum(own.sum)), size = s.sum(own.size), sign = s.sum(own.sign), largest = s.largest(own.largest);
    if (!s.leader()) return size;
    if (sum <= BALANCED_WITHIN * size) t[DRIFT_BALANCED]++;
    else t[DRIFT_DEFECT] += sum / size;
    t[DRIFT_NEGATIVE] += sign < 0;
    if (a.weights) a.weights[row] = largest > 0 ? 1 / largest : 1;
    return size;
  }
  // add_node takes the size of a row of blocks.
  DEVICE void add_node(const RefillArgs& a, const Slice& s, int area, double whole) {
    if (!s.leader()) return;
    if (!a.values) a.sizes[s.i] = whole;
    const double reference = a.sizes[s.i], decline = reference == whole ? 1 : reference / whole, d = 1 - 2 / (1 + decline);
    t[DRIFT_SQUARES] += d * d, t[DRIFT_GROWTH] = fmax(t[DRIFT_GROWTH], 1 / decline), t[DRIFT_DECLINE] = fmax(t[DRIFT_DECLINE], decline);
    if (a.inverse.form != ABSENT)
      for (i64 e = i64(s.i) * area; e < i64(s.i + 1) * area; e++) a.inverse.set(e, decline * a.first_inverse.get(e));
  }
  template <int WARPS>
  DEVICE void finish(const RefillArgs& a) const {
#pragma unroll
    for (int f = 0; f < DRIFT_FIELDS; f++) {
      const double v = block_reduce<WARPS>(t[f], [&](double x, double y) { return f < DRIFT_GROWTH ? x + y : fmax(x, y); });
      if (threadIdx.x == 0) a.partial[blockIdx.x * DRIFT_FIELDS + f] = v;
    }
  }
};

// A slice is walked once for each row of its blocks. SIZE = 0 takes their size from the arguments.
template <int SIZE, int U>
DEVICE void refill(const RefillArgs& a) {
  constexpr int C = SIZE ? SIZE : 1;  // values of a block in flight
  const int n = SIZE ? SIZE : int(a.size), area = n * n;
  Drift drift;
  for (int tile = 0; tile < a.span; tile++) {
    const i64 slice = (blockIdx.x * a.span + tile) * (BLOCK / WARP) + threadIdx.x / WARP;
    const Slice start(a.m, slice);
    double whole = 0;
    for (int r = 0; r < n; r++) {
      Slice s = start;
      const i64 first = i64(s.lo) * area + i64(r) * n * (a.expanded ? s.hi - s.lo : 1), stride = a.expanded ? n : area;
      Sizes sizes;
      for (int k = 0; s.reaches(k); k += U) {
        Slice::Step at[U];
#pragma unroll
        for (int u = 0; u < U; u++) at[u] = s.step(k + u);
        for (int c0 = 0; c0 < n; c0 += C) {
          auto place = [&](int u, int c) { return i64(at[u].start) * area + at[u].rank + (r * n + c0 + c) * at[u].lanes; };
          double v[U][C];
#pragma unroll
          for (int u = 0; u < U; u++)
#pragma unroll
            for (int c = 0; c < C; c++) {
              const double* from = a.values ? a.values + first + (s.sub + i64(k + u) * s.size) * stride + c0 + c : a.m.val + place(u, c);
              v[u][c] = k + u < s.length ? __ldg(from) : 0;
            }
#pragma unroll
          for (int u = 0; u < U; u++)
#pragma unroll
            for (int c = 0; c < C; c++) {
              const double x = a.scale * v[u][c];
              sizes.add(x);
              if (a.values && k + u < s.length) a.m.val[place(u, c)] = x, a.copy.set(place(u, c), x);
            }
        }
      }
      whole += drift.add_row(a, s, i64(s.i) * n + r, sizes);
    }
    drift.add_node(a, start, area, whole);
  }
  drift.finish<BLOCK / WARP>(a);
}

// Also abridges a scalar matrix, in the same pass over memory.
KERNEL(refill_words, RefillArgs) {
  Drift drift;
  for (int group = blockIdx.x * int(a.span), end = group + int(a.span); group < end; group++) {
    const i64 slice = i64(group) * STAGED_WARPS + threadIdx.x / WARP;
    if (slice * WARP >= a.m.rows << a.m.shift) break;
    const Stage stage(a.m, group, int(a.room));
    const Slice& s = stage.slice;
    const int* col = a.m.col;
    const double* val = a.values;
    stage.fill(col, val);
    Sizes sizes;
    Digest digest;
    stage.each_place([&](int k, int at) { return Entry{col[at], a.scale * val[k]}; }, [&](int k, int at, Entry e) {
      a.m.val[at] = e.val, as<float>(a.copy.data)[at] = float(e.val);
      sizes.add(e.val), digest.add((k - s.lo) >> a.m.shift, s.i, e.col, e.val);
    });
    drift.add_node(a, s, 1, drift.add_row(a, s, s.i, sizes));
    write_words(a.words, slice, s, digest, col, [&](int k, int) { return float(a.scale * val[s.lo + s.sub + k * s.size]); });
  }
  drift.finish<STAGED_WARPS>(a);
}

KERNEL(refill_1, RefillArgs) { refill<1, 8>(a); }
KERNEL(refill_3, RefillArgs) { refill<3, 2>(a); }
KERNEL(refill_any, RefillArgs) { refill<0, 4>(a); }
