// The sparse product C = A B in one pass, with a hash table for each row of C.
//
// A group of lanes walks its row of A in order, and spreads over one row of B at a time. That
// row's columns are distinct, so the sums need no atomics and always have the same order.
// A row that does not fit its table is deferred to a launch with larger ones.
//
// Each block of threads takes room for its rows from a common cursor, so C comes out loose: a row has
// a start and an end of its own, and its entries are in any order.
#pragma once
#include "common.cuh"

enum Pass { PATTERN, FILL, TRUNCATE };

// What a pass reports, in 64-bit counts that start as zeros.
enum Tally { TAKEN, MOST_TAKEN, DEFERRED, TALLIES };

struct MultiplyArgs {
  Csr left;  // its shift gives the lanes of a group
  Csr right;  // its shift is 1 if it is loose
  Csr out;    // rows that end past room are left out; without a ptr, all are
  const double *scale, *self;
  const int* list;  // the rows to do; if absent, one of every stride
  i64 items, stride, room, log_slots, capacity;
  i64 longest;  // if not 0, longer rows of A are deferred
  char* tables;  // in device memory, for the kernels named _far
  i64 table_bytes;  // of a warp
  int *counts, *deferred;
  u64* tally;
  // TRUNCATE leaves entry r of row i at out[r * rows + i].
  i64 keep;
  double drop;
  double* totals;  // the rows' sums before that
};

constexpr int EMPTY = -1;

// Factor is an entry of A with the range of its row of B.
struct __align__(16) Factor {
  int start, end;
  double weight;
};

// fetch_factors returns A's entries k, k + stride, ... of a row that ends at hi. Those that add nothing have an empty range.
// Interpolation starts from a B of mostly empty rows, so if LAZY, only the values that count are read.
template <bool VALUES, bool WEIGHTED, bool LAZY = false, int N>
DEVICE void fetch_factors(const MultiplyArgs& a, Factor (&f)[N], int row, int k, int stride, int hi) {
  const bool weighted = WEIGHTED && a.scale;
  int j[N];
#pragma unroll
  for (int u = 0; u < N; u++) {
    const int at = k + u * stride < hi ? k + u * stride : 0;
    j[u] = __ldg(a.left.col + at), f[u].weight = !LAZY && (VALUES || weighted) ? __ldg(a.left.val + at) : 1;
  }
#pragma unroll
  for (int u = 0; u < N; u++) {
    const int* ptr = a.right.ptr + (unsigned(j[u]) << int(a.right.shift));
    f[u].start = __ldg(ptr), f[u].end = __ldg(ptr + 1);
  }
  const double scale = weighted ? __ldg(a.scale + row) : 1, self = weighted ? __ldg(a.self + row) : 0;
#pragma unroll
  for (int u = 0; u < N && LAZY; u++)
    if (k + u * stride < hi && f[u].start < f[u].end) f[u].weight = __ldg(a.left.val + k + u * stride);
#pragma unroll
  for (int u = 0; u < N; u++) {
    if (weighted) f[u].weight = j[u] == row ? self : scale * f[u].weight;
    if (k + u * stride >= hi || (weighted && f[u].weight == 0)) f[u].end = f[u].start;
  }
}

DEVICE void defer(const MultiplyArgs& a, int row) { a.deferred[atomicAdd(a.tally + DEFERRED, 1ull)] = row; }

// Room is where a warp's entries go, and the group's own. first is negative if they have none.
struct Room { int first, end, own; };

// take_room finds it for a row of n entries, and notes that row's range. All threads of the block must call it.
DEVICE Room take_room(const MultiplyArgs& a, const Place& row, int n) {
  constexpr int WARPS = BLOCK / WARP;
  __shared__ int2 warps[WARPS];  // their entries, and the most in a row; then their first place
  auto scan = [](int& sum, int& most, int from, int to) {
#pragma unroll
    for (int step = 1; step < WARP; step *= 2) {
      if (step < from || step >= to) continue;
      const int before = __shfl_up_sync(ALL, sum, step);
      sum += lane_index() >= step ? before : 0, most = max(most, __shfl_xor_sync(ALL, most, step));
    }
  };
  int through = n, most = n;
  scan(through, most, row.size, WARP);
  if (lane_index() == WARP - 1) warps[threadIdx.x / WARP] = make_int2(through, most);
  __syncthreads();
  if (threadIdx.x < WARP) {
    const int2 own = lane_index() < int(blockDim.x / WARP) ? warps[lane_index()] : make_int2(0, 0);
    int sum = own.x, longest = own.y;
    scan(sum, longest, 1, WARPS);
    i64 end = 0;
    if (lane_index() == WARPS - 1) {
      const bool longer = a.tally[MOST_TAKEN] < u64(longest);
      end = atomicAdd(a.tally + TAKEN, u64(sum)) + sum;
      if (longer) atomicMax(a.tally + MOST_TAKEN, u64(longest));
    }
    end = __shfl_sync(ALL, end, WARPS - 1);
    const int after = __shfl_sync(ALL, sum, WARPS - 1) - sum;
    if (lane_index() < WARPS) warps[lane_index()].x = a.out.ptr && end <= a.room ? int(end) - after - own.x : -1;
  }
  __syncthreads();
  const int first = warps[threadIdx.x / WARP].x;
  if (first >= 0 && row.leader()) {
    reinterpret_cast<int2*>(a.out.ptr)[row.i] = make_int2(first + through - n, first + through);
    if (a.counts) a.counts[row.i] = n;
  }
  return {first, first + __shfl_sync(ALL, through, WARP - 1), first + through - n};
}

// write_largest stores the largest of a row's n entries, which lie pitch apart, in the order of their truncation keys.
// It returns their number.
DEVICE int write_largest(const MultiplyArgs& a, const Group& group, int row, const int* keys, const double* values, int pitch, int n) {
  const unsigned salt = hash(unsigned(row));
  u64 bound = ~0ull;
  float least = 0;
  int kept = 0;
#pragma unroll 1
  for (int r = 0; r < int(a.keep) && __any_sync(ALL, r < n); r++) {
    u64 own = 0;
    int where = 0;
#pragma unroll 1
    for (int s = group.sub * pitch; s < n * pitch; s += group.size * pitch) {
      const u64 key = u64(__float_as_uint(float(fabs(values[s])))) << 32 | (unsigned(keys[s]) * 0x9e3779b1u ^ salt);
      if (key < bound && key > own) own = key, where = s;
    }
    bound = group.largest(own);
    const float size = __uint_as_float(unsigned(bound >> 32));
    if (r == 0) least = size * float(a.drop);
    if (size == 0 || size < least) {
      n = 0;
      continue;
    }
    kept++;
    if (own == bound) a.out.col[r * a.left.rows + row] = keys[where], a.out.val[r * a.left.rows + row] = values[where];
  }
  return kept;
}

// STAGED is the factors that each lane fetches at a time.
constexpr int STAGED = 2;

// Table is a group's hash table. A warp's memory holds its factors, its groups' values and their keys.
template <bool VALUES>
struct Table : Group {
  Factor* factors;  // the group's s-th is at s * groups
  double* values;
  int* keys;
  int slots, groups, distinct = 0;  // a lane counts the columns that it enters, or turns negative if it finds no slot

  DEVICE Table(char* memory, int shift, int log_slots) : Group(shift), slots(1 << log_slots), groups(WARP >> shift) {
    const int all = groups * slots, group = lane_index() >> shift;
    factors = reinterpret_cast<Factor*>(memory);
    values = reinterpret_cast<double*>(factors + STAGED * WARP);
    keys = reinterpret_cast<int*>(values + (VALUES ? all : 0));
#pragma unroll 1
    for (int s = 4 * lane_index(); s < all; s += 4 * WARP) *reinterpret_cast<int4*>(keys + s) = make_int4(EMPTY, EMPTY, EMPTY, EMPTY);
    factors += group, values += group * slots, keys += group * slots;
  }

  // An odd step visits every slot, of which add tries at most 32.
  DEVICE void add(int col, double v) {
    const unsigned h = unsigned(col) * 0x9e3779b1u;
    int slot = int(__umulhi(h, unsigned(slots))), found = atomicCAS(keys + slot, EMPTY, col);
    if (found != EMPTY && found != col) {
      const int step = h >> 9 | 1, last = (slot + 31 * step) & (slots - 1);
#pragma unroll 1
      do slot = (slot + step) & (slots - 1), found = atomicCAS(keys + slot, EMPTY, col);
      while (found != EMPTY && found != col && slot != last);
      if (found != EMPTY && found != col) {
        distinct = -(1 << 25);
        return;
      }
    }
    if (VALUES) values[slot] = found == EMPTY ? v : values[slot] + v;
    distinct += found == EMPTY;
  }

  // accumulate enters the entries [lo, hi) of A's row times B. It returns the number of distinct columns, which is
  // negative if they do not fit, and adds this lane's terms to total.
  template <bool WEIGHTED>
  DEVICE int accumulate(const MultiplyArgs& a, int row, int lo, int hi, double& total) {
    constexpr int U = 4;  // steps in flight
#pragma unroll 1
    for (int k = lo; __any_sync(ALL, k < hi); k += STAGED * size) {
      Factor fetched[STAGED], f = {};
      fetch_factors<VALUES, WEIGHTED>(a, fetched, row, k + sub, size, hi);
      int staged = 0;
      __syncwarp();
#pragma unroll
      for (int u = 0; u < STAGED; u++) {
        const int at = place(fetched[u].start < fetched[u].end, staged);
        if (fetched[u].start < fetched[u].end) factors[at * groups] = fetched[u];
      }
      __syncwarp();
      // Each step takes a lane's worth of the present row of B, or of the next.
#pragma unroll 1
      for (int s = 0; __any_sync(ALL, s < staged || f.start < f.end);) {
        int col[U];
        double v[U];
        bool live[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
          if (f.start >= f.end && s < staged) f = factors[s++ * groups];
          live[u] = f.start + sub < f.end;
          const int at = live[u] ? f.start + sub : 0;
          col[u] = __ldg(a.right.col + at), v[u] = VALUES ? f.weight * __ldg(a.right.val + at) : 0, f.start += size;
        }
#pragma unroll
        for (int u = 0; u < U; u++) {
          if (live[u]) add(col[u], v[u]), total += v[u];
          if (VALUES) __syncwarp();
        }
        if (any(distinct < 0)) hi = staged = f.end = 0;
      }
    }
    __syncwarp();
    return sum(distinct);
  }

  // compact moves the entries to the first slots.
  DEVICE void compact() const {
    int moved = 0;
#pragma unroll 1
    for (int s = sub; s < slots; s += size) {
      const int key = keys[s];
      const double value = key != EMPTY ? values[s] : 0;
      const int at = place(key != EMPTY, moved);
      __syncwarp();
      if (key != EMPTY) keys[at] = key, values[at] = value;
    }
    __syncwarp();
  }

  // write stores the entries of all the warp's tables, from next on.
  DEVICE void write(const Csr& out, int next) const {
    const int own = lane_index() / size * slots;
#pragma unroll 1
    for (int s = lane_index() - own; s < groups * slots - own; s += 2 * WARP) {
#pragma unroll
      for (int u = 0; u < 2; u++) {
        const int key = keys[s + u * WARP], at = Group(WARP_SHIFT).place(key != EMPTY, next);
        const double value = VALUES && key != EMPTY ? values[s + u * WARP] : 0;
        if (key != EMPTY) out.col[at] = key;
        if (VALUES && key != EMPTY) out.val[at] = value;
      }
    }
  }
};

// A constant shift halves the instructions.
template <Pass PASS, int SHIFT = -1>
DEVICE void multiply(const MultiplyArgs& a, char* memory) {
  Csr items = a.left;
  items.rows = a.items, items.shift = SHIFT < 0 ? a.left.shift : SHIFT;
  Table<PASS != PATTERN> table(memory + threadIdx.x / WARP * int(a.table_bytes), int(items.shift), int(a.log_slots));
  Place place(int(blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP), items);
  place.i = !place.live ? 0 : a.list ? __ldg(a.list + place.i) : place.i;
  if (PASS == PATTERN && a.stride > 1) place.i = place.i * int(a.stride) + __umulhi(hash(place.i), unsigned(a.stride));
  Row row(a.left, place);
  int copied = 0;
  if (PASS == PATTERN && !a.out.ptr && row.hi - row.lo == 1) {  // one entry of A copies a row of B, whose length is known
    const int* ptr = a.right.ptr + (i64(__ldg(a.left.col + row.lo++)) << a.right.shift);
    copied = __ldg(ptr + 1) - __ldg(ptr);
  }
  const bool hub = PASS == FILL && a.longest && row.hi - row.lo > int(a.longest);
  double total = 0;
  int n = table.template accumulate<PASS == TRUNCATE>(a, row.i, row.lo, hub ? row.lo : row.hi, total);
  if (n < 0 || hub) {
    if (row.leader()) defer(a, row.i);
#pragma unroll 1
    for (int s = table.sub; s < table.slots; s += table.size) table.keys[s] = EMPTY;
    n = 0;
  }
  __syncwarp();
  if constexpr (PASS == TRUNCATE) {
    table.compact();
    total = table.sum(total), n = write_largest(a, table, row.i, table.keys, table.values, 1, n);
    if (row.leader()) a.totals[row.i] = total, a.counts[row.i] = n;
  } else if (const Room room = take_room(a, row, n + copied); room.first >= 0) {
    table.write(a.out, room.first);
  }
}

#define MULTIPLY(name, ...)               \
  KERNEL(multiply_##name, MultiplyArgs) { \
    DYNAMIC_SHARED(memory);               \
    multiply<__VA_ARGS__>(a, memory);     \
  }
// A block with far tables has one warp.
#define MULTIPLY_FAR(name, PASS) \
  KERNEL(multiply_##name##_far, MultiplyArgs) { multiply<PASS>(a, a.tables + blockIdx.x * a.table_bytes); }

MULTIPLY_FAR(pattern, PATTERN)
MULTIPLY_FAR(fill, FILL)
MULTIPLY_FAR(truncate, TRUNCATE)
MULTIPLY(pattern, PATTERN)
MULTIPLY(truncate, TRUNCATE)
MULTIPLY(fill_4, FILL, 2)
MULTIPLY(fill_8, FILL, 3)
MULTIPLY(fill_16, FILL, 4)
MULTIPLY(fill_32, FILL, 5)

// Moves loose rows into CSR, sorted unless any order will do.
struct TightenArgs { Csr out, loose; flag any_order; };
KERNEL(multiply_tighten, TightenArgs) {
  const Run run(a.out);
  const int start = run.live ? __ldg(a.loose.ptr + 2 * i64(run.i)) : 0;
  for (int first = run.first; first < run.end; first += WARP) {
    const int k = first + lane_index(), owner = run.owner(k), lo = __shfl_sync(ALL, run.lo, owner), hi = __shfl_sync(ALL, run.hi, owner);
    const int from = __shfl_sync(ALL, start, owner);
    if (k >= run.end) continue;
    const int col = __ldg(a.loose.col + from + (k - lo)), to = a.any_order ? k : lo + count_below(a.loose.col + from, hi - lo, col);
    a.out.col[to] = col;
    if (a.loose.val) a.out.val[to] = __ldg(a.loose.val + from + (k - lo));
  }
}

// Moves truncated rows into CSR, and scales each to its full sum. A row has one lane.
struct RescaleArgs { Csr out; const int* col; const double *val, *totals; };
KERNEL(multiply_rescale, RescaleArgs) {
  const Run run(a.out);
  double kept = 0;
#pragma unroll 4
  for (int r = 0; r < run.hi - run.lo; r++) kept += __ldg(a.val + r * a.out.rows + run.i);
  const double own = kept != 0 ? __ldg(a.totals + run.i) / kept : 1;
  for (int first = run.first; first < run.end; first += WARP) {
    const int k = first + lane_index(), owner = run.owner(k);
    const i64 from = (k - __shfl_sync(ALL, run.lo, owner)) * a.out.rows + run.row_of(owner);
    const double factor = __shfl_sync(ALL, own, owner);
    if (k < run.end) a.out.col[k] = __ldg(a.col + from), a.out.val[k] = __ldg(a.val + from) * factor;
  }
}
