// The row product with its epilogue: one template over precision and block shape.
//
// The layout is a sliced ELL without padding. A warp's slice is WARP >> shift rows, and occupies
// the same range as in CSR. Lane l of a row holds its entries l, l + lanes, ...; the slice stores
// every lane's first entry, then the second of those that have one, and so on. A ballot gives
// each lane its place, so loads are contiguous whatever the rows' lengths. Within such a step,
// blocks are stored one component after the other.
#pragma once
#include "vector.cuh"

// Slice walks one warp's slice.
struct Slice : Row {
  int length, next;

  DEVICE Slice(const Csr& m, int slice) : Row(m, Place(slice, m)) {
    length = (hi - lo - sub + size - 1) >> int(m.shift);
    next = __shfl_sync(ALL, lo, 0);
  }
  struct Step { int start, rank, lanes; };
  DEVICE Step step(int k) {
    unsigned active = __ballot_sync(ALL, k < length);
    Step s = {next, lanes_before(active), __popc(active)};
    next += s.lanes;
    return s;
  }
  DEVICE bool reaches(int k) const { return __any_sync(ALL, k < length); }
};

// m is packed. A slice is walked once for each row of its blocks.
struct RowWeightsArgs { Csr m; i64 br, bc; double* out; };
KERNEL(row_weights, RowWeightsArgs) {
  constexpr int U = 4;
  for (int r = 0; r < a.br; r++) {
    Slice s(a.m, thread_index() / WARP);
    double largest = 0;
    for (int k = 0; s.reaches(k); k += U) {
      Slice::Step at[U];
#pragma unroll
      for (int u = 0; u < U; u++) at[u] = s.step(k + u);
      for (int e = r * int(a.bc); e < (r + 1) * a.bc; e++) {
        double v[U];
#pragma unroll
        for (int u = 0; u < U; u++) v[u] = k + u < s.length ? __ldg(a.m.val + at[u].start * a.br * a.bc + at[u].rank + e * at[u].lanes) : 0;
#pragma unroll
        for (int u = 0; u < U; u++) largest = fmax(largest, fabs(v[u]));
      }
    }
    largest = s.largest(largest);
    if (s.leader()) a.out[s.i * a.br + r] = largest > 0 ? 1 / largest : 1;
  }
}

struct Operands {
  void *y, *x, *b, *d, *u;
  Dots dots;
};

// Abridged is what abridged.cuh adds to a packed matrix.
struct Abridged {
  float* sums;
  void* words;
  unsigned* heads;
  uint4* slices;
};

// The kernel covers the slices [first, end), less gap of them from gap_at on, for up to K sets
// of vectors; spare places only read an x. The blocks take span turns at groups of BLOCK / WARP slices.
template <int K>
struct ProductArgs {
  Csr m;
  i64 br, bc, first, end, gap_at, gap, span, vectors;
  double alpha;
  Operands with[K];
  Abridged abridged;
  float* scaled;  // for an instance without dots: it receives alpha d times y, which is then A x alone
};

template <class T>
DEVICE T* as(void* p) { return static_cast<T*>(p); }

// Dotting is the inner products that an instance can take. OF_CG are those with b and with one more vector in float32.
enum Dotting { NO_DOTS, ANY_DOTS, OF_CG };

// scalar_terms adds a lane's share of A (x − base) to t. It loads U entries before it uses the first.
template <class V, class X, int U, class W, int K>
DEVICE void scalar_terms(const ProductArgs<K>& a, Slice& s, const W (&base)[K], W (&t)[K]) {
  for (int k = 0; s.reaches(k); k += U) {
    int col[U];
    V val[U];
#pragma unroll
    for (int e = 0; e < U; e++) {
      Slice::Step at = s.step(k + e);
      const int from = at.start + at.rank;
      col[e] = 0, val[e] = 0;
      if (k + e < s.length) col[e] = __ldg(a.m.col + from), val[e] = __ldg(as<V>(a.m.val) + from);
    }
    X x[K][U];
#pragma unroll
    for (int v = 0; v < K; v++)
#pragma unroll
      for (int e = 0; e < U; e++) x[v][e] = k + e < s.length ? __ldg(as<X>(a.with[v].x) + col[e]) : X(0);
#pragma unroll
    for (int v = 0; v < K; v++)
#pragma unroll
      for (int e = 0; e < U; e++) t[v] += W(val[e]) * (W(x[v][e]) - base[v]);
  }
}

// scalar_rows puts the epilogue around terms, which adds a lane's share of the products to its argument.
template <class W, Dotting DOTS, int K, class F>
DEVICE void scalar_rows(const ProductArgs<K>& a, const Place& s, double (&sums)[K][2], F terms) {
  // The epilogue's operands are asked for first, so that they arrive with the matrix.
  W t[K], b[K], u[K];
  const W d = a.with[0].d && s.leader() ? as<W>(a.with[0].d)[s.i] : 1;
#pragma unroll
  for (int v = 0; v < K; v++) {
    const Operands& o = a.with[v];
    t[v] = 0, b[v] = o.b && s.leader() ? as<W>(o.b)[s.i] : 0, u[v] = o.u && s.leader() ? as<W>(o.u)[s.i] : 0;
  }
  const float second = DOTS == OF_CG && s.leader() ? as<float>(a.with[0].dots.with[1].data)[s.i] : 0;
  terms(t);
  // All reads for the dots come before any store, which the compiler could not move them past.
#pragma unroll
  for (int v = 0; v < K; v++) {
    t[v] = s.sum(t[v]);
    if (!DOTS && a.scaled && s.leader()) a.scaled[s.i] = W(a.alpha) * (d * t[v]);
    if (DOTS || !a.scaled) t[v] = W(a.alpha) * d * (t[v] - b[v]) + u[v];
    if (DOTS == OF_CG && s.leader()) sums[v][0] += double(t[v]) * double(b[v]), sums[v][1] += double(t[v]) * double(second);
    if (DOTS == ANY_DOTS && s.leader()) a.with[v].dots.add(sums[v], s.i, t[v]);
  }
#pragma unroll
  for (int v = 0; v < K; v++)
    if (s.leader() && (K == 1 || v < a.vectors)) as<W>(a.with[v].y)[s.i] = t[v];
}

// end_block_rows is the epilogue for a lane's shares t. BR = 0 takes the blocks' height from the arguments.
template <int BR, class W, int K>
DEVICE void end_block_rows(const ProductArgs<K>& a, const Place& s, W (&t)[K][BR ? BR : MAX_BLOCK], double (&sums)[K][2]) {
  const int br = BR ? BR : int(a.br);
  const i64 first = i64(s.i) * br;
#pragma unroll
  for (int v = 0; v < K; v++) {
    if (K > 1 && v >= a.vectors) break;
    const Operands& o = a.with[v];
#pragma unroll(BR ? BR : 1)
    for (int r = 0; r < br; r++) t[v][r] = s.sum(t[v][r]) - (o.b && s.leader() ? as<W>(o.b)[first + r] : 0);
    if (!s.leader()) continue;
#pragma unroll(BR ? BR : 1)
    for (int r = 0; r < br; r++) {
      W y = o.d ? 0 : t[v][r];
#pragma unroll(BR ? BR : 1)
      for (int c = 0; c < br; c++)
        if (o.d) y += __ldg(as<W>(o.d) + (first + r) * br + c) * t[v][c];
      y = W(a.alpha) * y + (o.u ? as<W>(o.u)[first + r] : 0);
      o.dots.add(sums[v], first + r, y);
      as<W>(o.y)[first + r] = y;
    }
  }
}

// BR = BC = 0 takes the shape from the arguments.
template <class V, class X, class W, int K, int BR, int BC>
DEVICE void block_rows(const ProductArgs<K>& a, Slice& s, double (&sums)[K][2]) {
  const int br = BR ? BR : int(a.br), bc = BC ? BC : int(a.bc);
  W t[K][BR ? BR : MAX_BLOCK] = {};
  for (int k = 0; s.reaches(k); k++) {
    Slice::Step at = s.step(k);
    if (k >= s.length) continue;
    const i64 col = i64(__ldg(a.m.col + at.start + at.rank)) * bc;
    const V* block = as<V>(a.m.val) + i64(at.start) * (br * bc) + at.rank;
#pragma unroll(BR ? BR : 1)
    for (int r = 0; r < br; r++)
#pragma unroll(BC ? BC : 1)
      for (int c = 0; c < bc; c++) {
        const W entry = __ldg(block + (r * bc + c) * at.lanes);
#pragma unroll
        for (int v = 0; v < K; v++) t[v][r] += entry * W(__ldg(as<X>(a.with[v].x) + col + c));
      }
  }
  end_block_rows<BR>(a, s, t, sums);
}

// each_slice calls rows with each of the warp's slices, and the sums for the dots. An instance without DOTS is leaner.
//
// Several vectors' sums cost a block's worth of registers, so they lie in shared memory, which
// only a launch with dots provides. On LONG rows, several vectors' gathers outgrow the L1 cache, of
// which shared memory is part. There it pays to have fewer warps, each with more in flight.
template <Dotting DOTS, bool LONG, int K, class F>
DEVICE void each_slice(const ProductArgs<K>& a, F rows) {
  STARTS_EARLY;
  struct Sums { double of[K][2], padding; };
  DYNAMIC_SHARED(spilled);
  Sums own;
  double (&sums)[K][2] = (K > 1 && !LONG ? as<Sums>(spilled)[threadIdx.x] : own).of;
#pragma unroll
  for (int v = 0; v < K; v++)
    if (K == 1 || a.with[v].dots.with[0].form != ABSENT) sums[v][0] = sums[v][1] = 0;
#pragma unroll 1
  for (int n = 0, span = DOTS ? int(a.span) : 1; n < span; n++) {
    int slice = int(a.first) + (n * gridDim.x + blockIdx.x) * (BLOCK / WARP) + threadIdx.x / WARP;
    if (slice >= int(a.gap_at)) slice += int(a.gap);
    if (slice >= int(a.end)) break;
    rows(slice, sums);
  }
#pragma unroll
  for (int v = 0; v < K && DOTS; v++) a.with[v].dots.finish(sums[v]);
}

template <class V, class X, class W, int K, int BR, int BC, bool LONG = false, Dotting DOTS = ANY_DOTS>
DEVICE void product(const ProductArgs<K>& a) {
  each_slice<DOTS, LONG>(a, [&](int slice, double (&sums)[K][2]) {
    Slice s(a.m, slice);
    if constexpr (BR == 1 && BC == 1) scalar_rows<W, DOTS>(a, s, sums, [&](W (&t)[K]) { scalar_terms<V, X, LONG ? 8 : 4, W, K>(a, s, {}, t); });
    else block_rows<V, X, W, K, BR, BC>(a, s, sums);
  });
}

// The names hold the number of vectors, the block's shape, and the kinds of the matrix and of x.
// Shapes and kinds without an instance of their own take the general one.
// One vector times large blocks has few rows, and gains from having a whole block in flight.
constexpr int resident(int k, int area, int bytes) { return k > 1 || area < 16 ? 0 : area < 25 && bytes == 4 ? 4 : bytes == 4 ? 3 : 2; }
#define PRODUCT(K, shape, kinds, V, X, W, BR, BC, ...)                                            \
  BOUNDED_KERNEL(resident(K, BR * BC, sizeof(W)), product##K##_##shape##_##kinds, ProductArgs<K>) { \
    product<V, X, W, K, BR, BC, ##__VA_ARGS__>(a);                                                \
  }
#define NARROW_PRODUCTS(K, shape, ...) PRODUCT(K, shape, ff, float, float, float, __VA_ARGS__)
#define CYCLE_PRODUCTS(K, shape, ...)                       \
  NARROW_PRODUCTS(K, shape, __VA_ARGS__)                    \
  PRODUCT(K, shape, fd, float, double, double, __VA_ARGS__) \
  PRODUCT(K, shape, dd, double, double, double, __VA_ARGS__)
#define PRODUCTS(K, shape, ...) CYCLE_PRODUCTS(K, shape, __VA_ARGS__) PRODUCT(K, shape, df, double, float, double, __VA_ARGS__)

PRODUCTS(1, any, 0, 0)
PRODUCTS(1, 1x1, 1, 1)
NARROW_PRODUCTS(1, bare, 1, 1, false, NO_DOTS)
PRODUCTS(1, 2x2, 2, 2)
NARROW_PRODUCTS(1, 2x3, 2, 3)
NARROW_PRODUCTS(1, 3x2, 3, 2)
PRODUCTS(1, 3x3, 3, 3)
CYCLE_PRODUCTS(1, 3x6, 3, 6)
PRODUCTS(1, 4x4, 4, 4)
PRODUCTS(1, 5x5, 5, 5)
CYCLE_PRODUCTS(1, 6x3, 6, 3)
PRODUCTS(1, 6x6, 6, 6)
PRODUCTS(4, any, 0, 0)
PRODUCTS(4, 1x1, 1, 1)
PRODUCTS(4, long, 1, 1, true)
PRODUCTS(4, 2x2, 2, 2)
NARROW_PRODUCTS(4, 2x3, 2, 3)
NARROW_PRODUCTS(4, 3x2, 3, 2)
PRODUCTS(4, 3x3, 3, 3)
NARROW_PRODUCTS(4, 3x6, 3, 6)
NARROW_PRODUCTS(4, 6x3, 6, 3)
NARROW_PRODUCTS(4, 6x6, 6, 6)
