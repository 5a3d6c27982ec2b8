// The row product with its epilogue: one template over precision and block shape.
//
// The layout is a sliced ELL without padding. A warp's slice is 32 >> shift rows, and occupies
// the same range as in CSR. Lane l of a row holds its entries l, l + lanes, ...; the slice stores
// every lane's first entry, then the second of those that have one, and so on. A ballot gives
// each lane its place, so loads are contiguous whatever the rows' lengths. Within such a step,
// blocks are stored one component after the other.
#pragma once
#include "vector.cuh"

// The entries that a lane loads before it uses the first.
#ifndef UNROLL_NARROW
#define UNROLL_NARROW 4
#define UNROLL_WIDE 4
#endif

// Slice walks one warp's slice.
struct Slice : Row {
  int length, next;

  DEVICE Slice(const Csr& m, i64 slice) : Row(m, slice * 32 + lane_index()) {
    length = (hi - lo - sub + size - 1) >> m.shift;
    next = __shfl_sync(ALL, lo, 0);
  }
  struct Step { int start, rank, lanes; };
  DEVICE Step step(int k) {
    unsigned active = __ballot_sync(ALL, k < length);
    Step s = {next, __popc(active & ((1u << lane_index()) - 1)), __popc(active)};
    next += s.lanes;
    return s;
  }
  DEVICE bool reaches(int k) const { return __any_sync(ALL, k < length); }
};

// col is absent where the pattern is packed already.
struct PackArgs { Csr m; i64 area; int* col; Vector val; };
KERNEL(pack, PackArgs) {
  constexpr int U = 4;
  Slice s(a.m, thread_index() / 32);
  for (int k = 0; s.reaches(k); k += U) {
    int col[U];
    double val[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      i64 from = s.lo + s.sub + i64(k + u) * s.size;
      if (k + u < s.length && a.col) col[u] = __ldg(a.m.col + from);
      if (k + u < s.length) val[u] = __ldg(a.m.val + from * a.area);
    }
#pragma unroll
    for (int u = 0; u < U; u++) {
      Slice::Step at = s.step(k + u);
      if (k + u >= s.length) continue;
      i64 from = s.lo + s.sub + i64(k + u) * s.size, to = at.start * a.area + at.rank;
      if (a.col) a.col[at.start + at.rank] = col[u];
      a.val.set(to, val[u]);
#pragma unroll 8
      for (int e = 1; e < a.area; e++) a.val.set(to + e * at.lanes, __ldg(a.m.val + from * a.area + e));
    }
  }
}

// The kernel covers the slices [first, end), less gap of them from gap_at on. Each block takes
// span consecutive groups of BLOCK / 32 slices.
struct ProductArgs {
  Csr m;
  i64 br, bc, first, end, gap_at, gap, span;
  void *y, *x, *b, *d, *u;
  double alpha;
  Dots dots;
};

template <class V, class X, class W>
DEVICE W scalar_row(Slice& s, const int* col, const V* val, const X* x) {
  constexpr int U = sizeof(V) == 4 ? UNROLL_NARROW : UNROLL_WIDE;
  W sum = 0;
  for (int k = 0; s.reaches(k); k += U) {
    int c[U];
    V v[U];
    X in[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      Slice::Step at = s.step(k + u);
      v[u] = 0;
      if (k + u < s.length) c[u] = __ldg(col + at.start + at.rank), v[u] = __ldg(val + at.start + at.rank);
    }
#pragma unroll
    for (int u = 0; u < U; u++) in[u] = k + u < s.length ? __ldg(x + c[u]) : X(0);
#pragma unroll
    for (int u = 0; u < U; u++) sum += W(v[u]) * W(in[u]);
  }
  return sum;
}

// BR = BC = 0 takes the shape from the arguments.
template <class V, class X, class W, int BR, int BC>
DEVICE void product(const ProductArgs& a) {
  const int br = BR ? BR : int(a.br), bc = BC ? BC : int(a.bc);
  const V* val = reinterpret_cast<const V*>(a.m.val);
  const X* x = static_cast<const X*>(a.x);
  const W *b = static_cast<const W*>(a.b), *d = static_cast<const W*>(a.d), *u = static_cast<const W*>(a.u);
  W* y = static_cast<W*>(a.y);
  double sums[2] = {0, 0};
  for (int n = 0; n < a.span; n++) {
    i64 slice = a.first + (blockIdx.x * a.span + n) * (BLOCK / 32) + threadIdx.x / 32;
    if (slice >= a.gap_at) slice += a.gap;
    if (slice >= a.end) break;
    Slice s(a.m, slice);
    if constexpr (BR == 1 && BC == 1) {
      // The epilogue's operands are asked for first, so that they arrive with the matrix.
      W bi = b && s.leader() ? b[s.i] : 0, di = d && s.leader() ? d[s.i] : 1, ui = u && s.leader() ? u[s.i] : 0;
      W yi = W(a.alpha) * di * (s.sum(scalar_row<V, X, W>(s, a.m.col, val, x)) - bi) + ui;
      if (s.leader()) a.dots.add(sums, s.i, yi), y[s.i] = yi;
    } else {
      W t[BR ? BR : MAX_BLOCK];
#pragma unroll
      for (int r = 0; r < br; r++) t[r] = 0;
      for (int k = 0; s.reaches(k); k++) {
        Slice::Step at = s.step(k);
        if (k >= s.length) continue;
        const X* in = x + i64(__ldg(a.m.col + at.start + at.rank)) * bc;
        const V* block = val + i64(at.start) * (br * bc) + at.rank;
#pragma unroll
        for (int r = 0; r < br; r++)
#pragma unroll
          for (int c = 0; c < bc; c++) t[r] += W(__ldg(block + (r * bc + c) * at.lanes)) * W(__ldg(in + c));
      }
      i64 first = i64(s.i) * br;
#pragma unroll
      for (int r = 0; r < br; r++) t[r] = s.sum(t[r]) - (b && s.leader() ? b[first + r] : 0);
      if (!s.leader()) continue;
#pragma unroll
      for (int r = 0; r < br; r++) {
        W yi = d ? 0 : t[r];
#pragma unroll
        for (int c = 0; c < br; c++)
          if (d) yi += __ldg(d + (first + r) * br + c) * t[c];
        yi = W(a.alpha) * yi + (u ? u[first + r] : 0);
        a.dots.add(sums, first + r, yi);
        y[first + r] = yi;
      }
    }
  }
  a.dots.finish(sums);
}

// The names hold the block's shape, then the kinds of the matrix and of x.
#define PRODUCTS(shape, BR, BC)                                                             \
  KERNEL(product_##shape##_ff, ProductArgs) { product<float, float, float, BR, BC>(a); }    \
  KERNEL(product_##shape##_fd, ProductArgs) { product<float, double, double, BR, BC>(a); }  \
  KERNEL(product_##shape##_df, ProductArgs) { product<double, float, double, BR, BC>(a); }  \
  KERNEL(product_##shape##_dd, ProductArgs) { product<double, double, double, BR, BC>(a); }

PRODUCTS(1x1, 1, 1)
PRODUCTS(2x2, 2, 2)
PRODUCTS(3x3, 3, 3)
PRODUCTS(3x6, 3, 6)
PRODUCTS(6x3, 6, 3)
PRODUCTS(6x6, 6, 6)
PRODUCTS(any, 0, 0)
