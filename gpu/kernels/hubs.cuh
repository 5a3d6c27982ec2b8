// Rows of a sparse product that have thousands of terms, which one warp would take milliseconds to walk.
//
// A block of threads adds a row's terms all at once, into a dense row in device memory. The sums are integers, so their
// order does not matter. Each is scaled to its column's largest term, which a first pass finds.
#pragma once
#include "multiply.cuh"

template <class F>
DEVICE void each_term(const MultiplyArgs& a, int lo, int hi, F visit) {
  const int shift = int(a.left.shift), sub = threadIdx.x & ((1 << shift) - 1), groups = BLOCK >> shift;
  for (int k = lo + (threadIdx.x >> shift); k < hi; k += 4 * groups) {
    Factor fetched[4];
    fetch_factors<true, false>(a, fetched, 0, k, groups, hi);
#pragma unroll
    for (const Factor& f : fetched) {
#pragma unroll 4
      for (int s = f.start + sub; s < f.end; s += 1 << shift) visit(__ldg(a.right.col + s), f.weight * __ldg(a.right.val + s));
    }
  }
}

// A block takes one listed row. Its table has a sum and an exponent for each of capacity columns. A row of at most longest entries
// in A, or of at most keep in the product, is deferred again: its rounding must not depend on its luck in a hash table.
KERNEL(multiply_hubs, MultiplyArgs) {
  constexpr int INFINITE = 1 << 11;
  const int columns = int(a.capacity), row = __ldg(a.list + blockIdx.x), lo = __ldg(a.left.ptr + row), hi = __ldg(a.left.ptr + row + 1);
  if (hi - lo <= int(a.longest)) {
    if (threadIdx.x == 0) defer(a, row);
    return;
  }
  u64* sums = reinterpret_cast<u64*>(a.tables + blockIdx.x * a.table_bytes);
  int* exponents = reinterpret_cast<int*>(sums + columns);  // all terms are below 2^(exponent − 1023)
  const int room = 1023 + 62 - (32 - __clz(hi - lo));       // a column has at most one term from each entry
  for (int j = threadIdx.x; j < columns; j += BLOCK) sums[j] = exponents[j] = 0;
  __syncthreads();

  each_term(a, lo, hi, [&](int j, double v) { atomicMax(exponents + j, int(__double_as_longlong(v) >> 52 & (INFINITE - 1)) + 1); });
  __syncthreads();
  each_term(a, lo, hi, [&](int j, double v) {
    if (const int e = __ldcg(exponents + j); e != INFINITE) atomicAdd(sums + j, u64(llrint(ldexp(v, room - e))));
  });
  __syncthreads();

  // Each warp writes a run of the columns.
  const int run = (columns + BLOCK - 1) / BLOCK * WARP, first = threadIdx.x / WARP * run + lane_index();
  const Group warp(WARP_SHIFT);
  auto exponent = [&](int j) { return j < columns ? __ldcg(exponents + j) : 0; };
  int n = 0;
#pragma unroll 8
  for (int j = first; j < first + run; j += WARP) n += exponent(j) != 0;
  n = warp.sum(n);
  __shared__ int counts[BLOCK / WARP], start;
  if (lane_index() == 0) counts[threadIdx.x / WARP] = n;
  __syncthreads();
  int next = 0, all = 0;
  for (int w = 0; w < BLOCK / WARP; w++) all += counts[w], next += w < int(threadIdx.x / WARP) ? counts[w] : 0;
  if (all <= int(a.keep)) {
    if (threadIdx.x == 0) defer(a, row);
    return;
  }
  if (threadIdx.x == 0) {
    const i64 end = atomicAdd(a.tally + TAKEN, u64(all)) + all;
    atomicMax(a.tally + MOST_TAKEN, u64(all));
    if (start = end <= a.room ? int(end) - all : -1; start >= 0) {
      reinterpret_cast<int2*>(a.out.ptr)[row] = make_int2(start, start + all);
      if (a.counts) a.counts[row] = all;
    }
  }
  __syncthreads();
  if (start < 0) return;
  next += start;
  for (int j = first; j < first + run; j += WARP) {
    const int e = exponent(j), at = warp.place(e != 0, next);
    if (e != 0) a.out.col[at] = j, a.out.val[at] = e == INFINITE ? __longlong_as_double(-1) : ldexp(double(i64(__ldcg(sums + j))), e - room);
  }
}
