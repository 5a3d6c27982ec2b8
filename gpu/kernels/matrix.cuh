// Kernels that rearrange matrices and vectors.
#pragma once
#include "common.cuh"

struct DependentsArgs { Csr m; int* counts; };
KERNEL(count_dependents, DependentsArgs) {
  Row row(a.m);
  row.each([&](int k) {
    int j = __ldg(a.m.col + k);
    if (j != row.i) atomicAdd(a.counts + j, 1);
  });
}

// A transpose counts each column's entries, which gives each a slot there in any order. It lists them by those,
// and then stores each at its rank. That is counted or, where columns are long, known from a sort: order lists the entries by rank.
struct TransposeArgs { Csr m, out; int *counts, *slot, *source, *entry; const int* order; i64 entries, br, bc; };
KERNEL(transpose_count, TransposeArgs) {
  const Run run(a.m);
#pragma unroll 2
  for (int first = run.first; first < run.end; first += WARP) {
    const int k = first + lane_index(), j = k < run.end ? __ldg(a.m.col + k) : int(a.out.rows), i = run.row_of(run.owner(k));
    if (j < a.out.rows) a.source[k] = i, a.slot[k] = atomicAdd(a.counts + j, 1);
  }
}

KERNEL(transpose_list, TransposeArgs) {
  const i64 k = thread_index();
  const int j = k < a.entries ? __ldg(a.m.col + k) : int(a.out.rows);
  if (j < a.out.rows) a.entry[__ldg(a.out.ptr + j) + __ldg(a.slot + k)] = int(k);
}

// The lanes share out the blocks' values.
KERNEL(transpose_place, TransposeArgs) {
  const Run run(a.out);
  const int br = int(a.br), area = br * int(a.bc);
  for (int first = run.first; first < run.end; first += WARP) {
    const int owner = run.owner(first + lane_index()), lo = __shfl_sync(ALL, run.lo, owner), hi = __shfl_sync(ALL, run.hi, owner);
    int to = first + lane_index(), k = 0;
    if (to < run.end) {
      k = __ldg(a.entry + (a.order ? __ldg(a.order + to) : to));
      const int source = __ldg(a.source + k);
      const double value = __ldg(a.m.val + i64(k) * area);
      if (!a.order) to = lo + count_below(a.entry + lo, hi - lo, k);
      a.out.col[to] = source;
      if (area == 1) a.out.val[to] = value;
    }
    if (area == 1) continue;
    const int values = min(WARP, run.end - first) * area;
#pragma unroll 2
    for (int n = 0; n < values; n += WARP) {
      const int block = (n + lane_index()) / area, e = (n + lane_index()) % area;
      const i64 from = __shfl_sync(ALL, k, block), place = __shfl_sync(ALL, to, block);
      if (n + lane_index() < values) a.out.val[place * area + e] = __ldg(a.m.val + from * area + e % br * a.bc + e / br);
    }
  }
}

// In these two, out's rows are the nodes, and its shift gives their lanes.
struct RegroupArgs { Csr m, out; int* counts; i64 size, low_ghosts; };

// merge_node walks a node's rows together, and visits each entry with the number of its block.
template <class F>
DEVICE int merge_node(const RegroupArgs& a, int node, F visit) {
  const int size = int(a.size), owned = int(a.m.rows), low = int(a.low_ghosts);
  const int* ptr = a.m.ptr + i64(node) * size;
  auto order = [&](int k) {  // a column's position in the global order
    int j = __ldg(a.m.col + k);
    return j < owned ? j + low : j < owned + low ? j - owned : j;
  };
  int at[MAX_BLOCK];
  for (int r = 0; r < size; r++) at[r] = ptr[r];
  for (int n = 0;; n++) {
    int next = 0x7fffffff;
    for (int r = 0; r < size; r++)
      if (at[r] < ptr[r + 1]) next = min(next, order(at[r]));
    if (next == 0x7fffffff) return n;
    for (int r = 0, limit = next - next % size + size; r < size; r++)
      for (; at[r] < ptr[r + 1] && order(at[r]) < limit; at[r]++) visit(n, r, at[r]);
  }
}

// Nodes whose blocks are stored whole, as most are, need no merge.
KERNEL(regroup_count, RegroupArgs) {
  Group group(int(a.out.shift));
  const int size = int(a.size);
  const i64 node = thread_index() >> a.out.shift;
  int ragged = 0, length = 0;
  if (node < a.out.rows) {
    const int* ptr = a.m.ptr + node * size;
    length = ptr[1] - ptr[0], ragged = length % size;
    for (int r = 1; r < size; r++) ragged |= ptr[r + 1] - ptr[r] != length;
    for (int k = group.sub; k < length && !ragged; k += group.size) {
      int c = k % size, first = __ldg(a.m.col + ptr[0] + k - c);
      ragged |= first % size;
      for (int r = 0; r < size; r++) ragged |= __ldg(a.m.col + ptr[0] + r * length + k) != first + c;
    }
  }
  ragged = group.sum(ragged);
  if (node < a.out.rows && group.sub == 0) a.counts[node] = ragged ? merge_node(a, int(node), [](int, int, int) {}) : length / size;
}

KERNEL(regroup_fill, RegroupArgs) {
  Row node(a.out);
  if (!node.live) return;
  const int size = int(a.size), area = size * size, blocks = node.hi - node.lo;
  const int start = a.m.ptr[i64(node.i) * size], entries = a.m.ptr[i64(node.i + 1) * size] - start;
  double* val = a.out.val + i64(node.lo) * area;
  if (entries == i64(blocks) * area) {
    node.each([&](int k) { a.out.col[k] = __ldg(a.m.col + start + (k - node.lo) * size) / size; });
#pragma unroll 4
    for (int e = node.sub; e < entries; e += node.size) {
      int block = e / area, r = e % area / size, c = e % size;
      val[e] = __ldg(a.m.val + start + (r * blocks + block) * size + c);
    }
  } else if (node.sub == 0) {
    for (i64 e = 0; e < i64(blocks) * area; e++) val[e] = 0;
    merge_node(a, node.i, [&](int block, int r, int k) {
      int j = __ldg(a.m.col + k);
      a.out.col[node.lo + block] = j / size, val[i64(block) * area + r * size + j % size] = __ldg(a.m.val + k);
    });
  }
}

// The lanes of a node share out its columns. Without values it expands the pattern alone.
struct ExpandArgs { Csr m, out; i64 size; };
KERNEL(expand, ExpandArgs) {
  Row node(a.m);
  if (!node.live) return;
  const int size = int(a.size), length = (node.hi - node.lo) * size, first = node.lo * size * size;
  for (int r = node.sub; r <= size; r += node.size)
    if (r < size || node.i + 1 == a.m.rows) a.out.ptr[node.i * size + r] = first + r * length;
  for (int e = node.sub; e < length; e += node.size) {
    const int block = node.lo + e / size, c = e % size, col = __ldg(a.m.col + block) * size + c;
    for (int r = 0; r < size; r++) {
      a.out.col[first + r * length + e] = col;
      if (a.m.val) a.out.val[first + r * length + e] = __ldg(a.m.val + (i64(block) * size + r) * size + c);
    }
  }
}

struct KeepArgs { Csr m, out; const int* to; int* counts; };
KERNEL(keep_count, KeepArgs) {
  Row row(a.m);
  int n = 0;
  row.each([&](int k) { n += __ldg(a.to + __ldg(a.m.col + k)) >= 0; });
  n = row.sum(n);
  if (row.leader()) a.counts[row.i] = n;
}

KERNEL(keep_fill, KeepArgs) {
  Row row(a.m);
  int next = row.live ? __ldg(a.out.ptr + row.i) : 0;
  for (int k = row.lo + row.sub; __any_sync(ALL, k < row.hi); k += row.size) {
    const int j = k < row.hi ? __ldg(a.to + __ldg(a.m.col + k)) : -1, at = row.place(j >= 0, next);
    if (j >= 0) a.out.col[at] = j, a.out.val[at] = __ldg(a.m.val + k);
  }
}

struct ScaleMatrixArgs { Csr m; i64 br, bc; const double *left, *right; double* out; };
KERNEL(scale_matrix, ScaleMatrixArgs) {
  Row row(a.m);
  row.each([&](int k) {
    i64 at = k * a.br * a.bc;
    for (int r = 0; r < a.br; r++)
      for (int c = 0; c < a.bc; c++, at++) a.out[at] = a.left[row.i * a.br + r] * a.m.val[at] * a.right[a.m.col[k] * a.bc + c];
  });
}

struct GatherArgs { int* dst; const int *src, *index; i64 items, words; };
KERNEL(gather, GatherArgs) {
  i64 t = thread_index();
  if (t < a.items * a.words) a.dst[t] = a.src[a.index[t / a.words] * a.words + t % a.words];
}

KERNEL(scatter_add, GatherArgs) {
  if (thread_index() < a.items) atomicAdd(a.dst + a.index[thread_index()], a.src[thread_index()]);
}

constexpr int COLUMNS_PER_THREAD = 8;

// each_column visits a thread's share of n columns, and their positions.
template <class F>
DEVICE void each_column(const int* cols, i64 n, F visit) {
  constexpr int U = COLUMNS_PER_THREAD;
  const i64 first = i64(blockIdx.x) * BLOCK * U + threadIdx.x;
  int col[U];
#pragma unroll
  for (int u = 0; u < U; u++) col[u] = first + u * BLOCK < n ? cols[first + u * BLOCK] : -1;
#pragma unroll
  for (int u = 0; u < U; u++)
    if (col[u] >= 0) visit(col[u], first + u * BLOCK);
}

struct RenumberArgs { int* col; i64 n, lo, hi, shift; const int *from, *to; i64 keys; };
KERNEL(renumber, RenumberArgs) {
  each_column(a.col, a.n, [&](int col, i64 k) {
    int to = int(col + a.shift);
    if (col < a.lo || col >= a.hi) {
      int run = first_above(a.from, int(a.keys), col) - 1;
      to = a.to[run] + (col - a.from[run]);
    }
    if (to != col) a.col[k] = to;
  });
}

DEVICE void set_bit(unsigned* bitmap, int at) {
  if (!(bitmap[at / 32] >> at % 32 & 1)) atomicOr(bitmap + at / 32, 1u << at % 32);
}

struct OccurringArgs { const int* col; i64 n, first; unsigned* bitmap; };
KERNEL(occurring, OccurringArgs) {
  each_column(a.col, a.n, [&](int col, i64) {
    if (col >= a.first) set_bit(a.bitmap, col - int(a.first));
  });
}

// Counts the entries of the listed rows. Each portion of the list has a record of words, which start as zeros: the sum of
// its counts, the largest, and a bit for each column.
struct PortionsArgs { Csr m; const int *rows, *starts; i64 items, portions, words; int* counts; u64* records; };
KERNEL(select_portions, PortionsArgs) {
  const int item = int(min(thread_index(), a.items - 1)), portion = first_above(a.starts, int(a.portions), item) - 1;
  const int* ptr = a.m.ptr + (i64(a.rows[item]) << a.m.shift);
  const int lo = ptr[0], count = item == thread_index() ? ptr[1] - lo : 0;
  u64* record = a.records + portion * a.words;
  if (item == thread_index()) a.counts[item] = count;
#pragma unroll 4
  for (int k = 0; k < count; k++) set_bit(reinterpret_cast<unsigned*>(record + 2), __ldg(a.m.col + lo + k));
  const Group together(__all_sync(ALL, portion == __shfl_sync(ALL, portion, 0)) ? WARP_SHIFT : 0);
  const u64 sum = together.sum(u64(count)), largest = together.largest(count);
  if (together.sub == 0) atomicAdd(record, sum), atomicMax(record + 1, largest);
}

struct LineStartsArgs { Csr m; i64 before; unsigned* bitmap; };
KERNEL(line_starts, LineStartsArgs) {
  Row row(a.m);
  int found = 0;
  row.columns(a.m, [&](int j) { found |= j == (row.i > 0 ? row.i - 1 : a.before); });
  if (!row.largest(found) && row.leader()) set_bit(a.bitmap, row.i);
}

struct ReachingArgs { Csr m; i64 lo, hi, grain; unsigned* bitmap; };
KERNEL(reaching, ReachingArgs) {
  Row row(a.m);
  bool found = false;
  row.columns(a.m, [&](int j) { found |= j >= int(a.lo) && j < int(a.hi); });
  if (found) set_bit(a.bitmap, row.i >> a.grain);
}
