// The kernels of the smoothers that take one colour of rows at a time.
#pragma once
#include "blocks.cuh"
#include "coarsening.cuh"
#include "vector.cuh"

struct ColourArgs { Csr m; unsigned* next; const unsigned* keys; int* pending; i64 round; };
KERNEL(colour, ColourArgs) {
  Row row(a.m);
  unsigned own = row.live ? __ldg(a.keys + row.i) : COARSE;
  if (own == ISOLATED) own = COARSE;
  if (!undecided(own)) row.skip();
  u64 taken = 0;
  int outranked = 0;
  row.each([&](int k) {
    unsigned other = __ldg(a.keys + __ldg(a.m.col + k));
    if (other >= COARSE || other == ISOLATED) taken |= 1ull << (other == ISOLATED ? 0 : other - COARSE);
    else outranked |= other > own;
  });
  for (int step = row.size / 2; step; step /= 2) taken |= __shfl_xor_sync(ALL, taken, step);
  outranked = row.sum(outranked);
  if (!row.leader()) return;
  if (outranked) *a.pending = int(a.round);
  else if (undecided(own)) own = COARSE | (__ffsll(~taken | 1ull << (MAX_COLOURS - 1)) - 1);
  a.next[row.i] = own;
}

// m's shift is 1 if it is loose, and extents then receives the starts and ends of out's rows.
struct SelectArgs { Csr out, m; const int* rows; int* counts; i64 area; int2* extents; };
KERNEL(select_count, SelectArgs) {
  if (thread_index() >= a.out.rows) return;
  const int* ptr = a.m.ptr + (i64(a.rows[thread_index()]) << a.m.shift);
  a.counts[thread_index()] = ptr[1] - ptr[0];
}

KERNEL(select_fill, SelectArgs) {
  Row row(a.out);
  const i64 offset = row.live ? a.m.ptr[i64(a.rows[row.i]) << a.m.shift] - row.lo : 0;
  if (a.extents && row.leader()) a.extents[row.i] = make_int2(row.lo, row.hi);
  row.each([&](int k) { a.out.col[k] = __ldg(a.m.col + k + offset); });
  for (i64 e = row.lo * a.area + row.sub; e < row.hi * a.area; e += row.size) a.out.val[e] = __ldg(a.m.val + e + offset * a.area);
}

// One thread a row. It first sums the products in the row's place in inverse.
struct PivotsArgs { Csr m; i64 size; const unsigned* keys; const int* rows; i64 count; double floor; flag definite; double* inverse; };
KERNEL(pivots, PivotsArgs) {
  if (thread_index() >= a.count) return;
  const int i = a.rows[thread_index()], n = int(a.size), area = n * n;
  double* x = a.inverse + i64(i) * area;
  const double* diagonal = nullptr;
  for (int e = 0; e < area; e++) x[e] = 0;
  for (int k = a.m.ptr[i]; k < a.m.ptr[i + 1]; k++) {
    const int j = a.m.col[k];
    const double* forth = a.m.val + i64(k) * area;
    if (j == i) diagonal = forth;
    if (j >= a.m.rows || a.keys[j] >= a.keys[i]) continue;
    int back = a.m.ptr[j];
    while (back < a.m.ptr[j + 1] && a.m.col[back] != i) back++;
    if (back == a.m.ptr[j + 1]) continue;
    for (int e = 0; e < area; e++) {
      double half = 0;
      for (int q = 0; q < n; q++) half += forth[e / n * n + q] * a.inverse[i64(j) * area + q * n + e % n];
      for (int c = 0; c < n; c++) x[e / n * n + c] += half * a.m.val[i64(back) * area + e % n * n + c];
    }
  }
  if (!a.definite) {
    for (int e = 0; e < area; e++) x[e] = (diagonal ? diagonal[e] : 0) - x[e];
    const bool regular = invert_pivoted(x, n, a.floor);
    double growth = 0, size = 0;
    for (int e = 0; diagonal && e < area; e++) growth += x[e] * diagonal[e % n * n + e / n], size += fabs(diagonal[e]);
    if (size == 0 || (regular && growth >= 0 && growth <= MOST_PIVOT_GROWTH)) return;
    for (int e = 0; e < area; e++) x[e] = diagonal[e];
    invert_pivoted(x, n, a.floor);
    return;
  }
  bool safe = true;
  for (int r = 0; r < n; r++) {
    double pivot = diagonal ? diagonal[r * n + r] : 0;
    safe = safe && x[r * n + r] * copysign(1.0, pivot) <= fabs(pivot) / 3;
  }
  for (int e = 0; e < area; e++) x[e] = (diagonal ? diagonal[e] : 0) - (safe ? x[e] : 0);
  invert(x, n, a.floor);
}

struct RelaxArgs { Vector x, u, d, b, t; const int* rows; i64 n, size; };
KERNEL(relax, RelaxArgs) {
  if (thread_index() >= a.n) return;
  const int size = int(a.size), k = int(thread_index()) / size;
  const i64 first = i64(__ldg(a.rows + k)) * size, i = first + int(thread_index()) % size;
  double sum = a.u.form ? a.u.get(i) : 0;
  for (int c = 0; c < size; c++) sum += a.d.get(thread_index() * size + c) * ((a.b.form ? a.b.get(first + c) : 0) - (a.t.form ? a.t.get(i64(k) * size + c) : 0));
  a.x.set(i, sum);
}
