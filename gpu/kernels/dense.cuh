// The dense inverse of a small matrix, by Gauss-Jordan elimination without pivoting. Each launch eliminates a panel of columns.
#pragma once
#include "common.cuh"

constexpr int PANEL = 16;
constexpr int DENSE_TILE = 64;

// m has square blocks of the given size, and n scalar rows. from and to are n × n, row by row.
struct DenseArgs { Csr m, out; i64 size, n; const double* from; double* to; i64 first; double floor, most; int* refused; };

// each_scalar calls visit with the column and value of a warp's share of scalar row i.
template <class F>
DEVICE void each_scalar(const DenseArgs& a, int i, F visit) {
  const int size = int(a.size), lo = a.m.ptr[i / size] * size, hi = a.m.ptr[i / size + 1] * size;
  for (int k = lo + lane_index(); k < hi; k += WARP) visit(a.m.col[k / size] * size + k % size, a.m.val[(i64(k / size) * size + i % size) * size + k % size]);
}

// to starts as zeros.
KERNEL(dense_spread, DenseArgs) {
  const int i = int(thread_index() / WARP);
  if (i < a.n) each_scalar(a, i, [&](int j, double v) { a.to[i * a.n + j] = v; });
}

// With the panel p from first on, to = M − L (A_pp⁻¹ R). M is from with p's rows and columns cleared. L is p's
// columns with −I in place of A_pp, and R is its rows with I there. A block takes a tile, and inverts A_pp by itself.
KERNEL(dense_eliminate, DenseArgs) {
  constexpr int EACH = DENSE_TILE / PANEL;
  static_assert(PANEL * PANEL == BLOCK, "a thread for each entry of A_pp");
  __shared__ double pivots[2][PANEL][PANEL], left[DENSE_TILE][PANEL], right[PANEL][DENSE_TILE];
  const int n = int(a.n), p = int(a.first), tiles = (n + DENSE_TILE - 1) / DENSE_TILE, y = threadIdx.x / PANEL, x = threadIdx.x % PANEL;
  const int row = blockIdx.x / tiles * DENSE_TILE + y, col = blockIdx.x % tiles * DENSE_TILE + x;
  auto entry = [&](int i, int j) { return i < n && j < n ? __ldg(a.from + i * n + j) : double(i == j); };
  auto in_panel = [&](int i) { return i >= p && i < p + PANEL; };
  double pivot = entry(p + y, p + x), m[EACH][EACH], t[EACH] = {};
#pragma unroll
  for (int u = 0; u < EACH; u++) {
    const int i = row + u * PANEL, j = col + u * PANEL;
    left[y + u * PANEL][x] = in_panel(i) ? -double(i == p + x) : entry(i, p + x);
    right[y][x + u * PANEL] = in_panel(j) ? double(j == p + y) : entry(p + y, j);
#pragma unroll
    for (int v = 0; v < EACH; v++) m[u][v] = in_panel(i) || in_panel(col + v * PANEL) ? 0 : entry(i, col + v * PANEL);
  }
  for (int k = 0; k <= PANEL; k++) {
    auto& now = pivots[k % 2];
    now[y][x] = pivot;
    __syncthreads();
    if (k < PANEL) pivot = (y == k || x == k ? 0 : pivot) - (y == k ? -1 : now[y][k]) * ((x == k ? 1 : now[k][x]) / now[k][k]);
  }
#pragma unroll
  for (int k = 0; k < PANEL; k++)
#pragma unroll
    for (int v = 0; v < EACH; v++) t[v] += pivots[PANEL % 2][y][k] * right[k][x + v * PANEL];
  __syncthreads();
#pragma unroll
  for (int v = 0; v < EACH; v++) right[y][x + v * PANEL] = t[v];
  __syncthreads();
#pragma unroll
  for (int k = 0; k < PANEL; k++)
#pragma unroll
    for (int u = 0; u < EACH; u++)
#pragma unroll
      for (int v = 0; v < EACH; v++) m[u][v] -= left[y + u * PANEL][k] * right[k][x + v * PANEL];
#pragma unroll
  for (int u = 0; u < EACH; u++)
#pragma unroll
    for (int v = 0; v < EACH; v++)
      if (row + u * PANEL < n && col + v * PANEL < n) a.to[(row + u * PANEL) * n + col + v * PANEL] = m[u][v];
}

// Gives the inverse, which is from, its pattern in out, and judges it.
KERNEL(dense_finish, DenseArgs) {
  const int i = int(thread_index() / WARP), n = int(a.n);
  if (i >= n) return;
  for (int j = lane_index(); j < n; j += WARP) a.out.col[i * n + j] = j;
  double one = 0, diagonal = 0;
  each_scalar(a, i, [&](int j, double v) { one += v * a.from[j * n + i], diagonal += j == i ? v : 0; });
  one = Group(WARP_SHIFT).sum(one), diagonal = Group(WARP_SHIFT).sum(diagonal);
  if (lane_index() > 0) return;
  a.out.ptr[i + 1] = (i + 1) * n;
  const double gain = diagonal * a.from[i * n + i];
  if (!(fabs(diagonal) > a.floor && gain > 0 && gain < a.most && fabs(one - 1) < INVERSE_WITHIN)) *a.refused = 1;
}
