// Strong connections, independent sets and the weights of interpolation.
#pragma once
#include "common.cuh"

// A row's cut has the sign opposite to its diagonal's; it is +infinity if nothing is strong.
DEVICE bool strong(double v, double cut) { return cut < 0 ? v <= cut : v >= cut; }

struct FilterArgs { Csr m, out; int* counts; double *cuts, *lumped; double threshold, dominance; };
KERNEL(filter_count, FilterArgs) {
  Row row(a.m);
  double diagonal = 0, sum = 0, lowest = 0, highest = 0;
  row.entries(a.m, [&](int j, double v) {
    sum += v;
    if (j == row.i) diagonal = v;
    else lowest = fmin(lowest, v), highest = fmax(highest, v);
  });
  diagonal = row.sum(diagonal), sum = row.sum(sum);
  double largest = row.largest(diagonal < 0 ? highest : -lowest), cut = INFINITY;
  if (diagonal != 0 && largest > 0 && (diagonal < 0 ? -sum : sum) <= a.dominance * fabs(diagonal))
    cut = copysign(fmax(a.threshold * largest, 5e-324), -diagonal);
  int n = 0;
  double lumped = 0;
  row.entries(a.m, [&](int j, double v) { n += j == row.i || strong(v, cut), lumped += j == row.i || !strong(v, cut) ? v : 0; });
  n = row.sum(n), lumped = row.sum(lumped);
  if (row.leader()) a.counts[row.i] = n, a.cuts[row.i] = cut, a.lumped[row.i] = lumped;
}

KERNEL(filter_fill, FilterArgs) {
  constexpr int U = 4;
  const Run run(a.m);
  const double own_cut = run.live ? __ldg(a.cuts + run.i) : 0, own_lumped = run.live ? __ldg(a.lumped + run.i) : 0;
  int next = __shfl_sync(ALL, run.live ? __ldg(a.out.ptr + run.i) : 0, 0);
  for (int first = run.first; first < run.end; first += U * WARP) {
    int j[U];
    double v[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      const int k = first + u * WARP + lane_index();
      j[u] = k < run.end ? __ldg(a.m.col + k) : -1, v[u] = k < run.end ? __ldg(a.m.val + k) : 0;
    }
#pragma unroll
    for (int u = 0; u < U; u++) {
      const int owner = run.owner(first + u * WARP + lane_index());
      const double cut = __shfl_sync(ALL, own_cut, owner), lumped = __shfl_sync(ALL, own_lumped, owner);
      const bool own = j[u] == run.row_of(owner), kept = own || (j[u] >= 0 && strong(v[u], cut));
      const int to = Group(WARP_SHIFT).place(kept, next);
      if (kept) a.out.col[to] = j[u], a.out.val[to] = own ? lumped : v[u];
    }
  }
}

DEVICE bool undecided(unsigned key) { return key > ISOLATED && key < COARSE; }

DEVICE unsigned even_tie(i64 id) { return __brev(unsigned(id)) ^ hash(unsigned(id >> 22)); }

struct PrioritiseArgs { Csr s; unsigned* keys; const int* counts; i64 first; flag drop_idle; };
KERNEL(prioritise, PrioritiseArgs) {
  Row row(a.s);
  if (!row.leader()) return;
  const i64 id = a.first + row.i;
  const int dependents = a.counts ? a.counts[row.i] : 0;
  const unsigned tie = a.drop_idle ? even_tie(id) : hash((unsigned(id) ^ hash(unsigned(id >> 32))) + 0x9e3779b9u);
  const unsigned key = unsigned(min(dependents, 127)) << 24 | tie >> 8 | 2;
  a.keys[row.i] = row.hi - row.lo <= 1 ? ISOLATED : a.drop_idle && dependents == 0 ? FINE : key;
}

struct AlignArgs { unsigned* keys; const int* starts; i64 rows, lines, first, shift; };
KERNEL(align_keys, AlignArgs) {
  const int i = int(thread_index());
  if (i >= a.rows || !undecided(a.keys[i])) return;
  const int line = first_above(a.starts, int(a.lines), i) - 1;
  a.keys[i] = (a.keys[i] & 0xff000000u) | even_tie(((a.first + line) << a.shift) + i - __ldg(a.starts + line)) >> 8 | 2;
}

// MOST_SIFTED is the most rows of a warp in each_undecided.
constexpr int MOST_SIFTED = 256;

// Most rows soon are decided, so a warp first sifts tile of them by their states, all of which pass if those are absent.
// It shows the others to pass_over. Then visit gets each undecided row, and the largest key of it and its connections.
template <class P, class F>
DEVICE void each_undecided(const Csr& s, int tile, const unsigned* states, const unsigned* keys, P pass_over, F visit) {
  __shared__ unsigned char lists[BLOCK / WARP][MOST_SIFTED];
  unsigned char* list = lists[threadIdx.x / WARP];
  const i64 first = thread_index() / WARP * tile;
  const int rows = int(min(i64(tile), s.rows - first));
  unsigned state[MOST_SIFTED / WARP];
#pragma unroll
  for (int u = 0; u < MOST_SIFTED / WARP; u++) state[u] = u * WARP + lane_index() >= rows ? FINE : states ? states[first + u * WARP + lane_index()] : COARSE - 1;
  int n = 0;
#pragma unroll
  for (int u = 0; u < MOST_SIFTED / WARP; u++) {
    if (u * WARP >= rows) break;
    const int own = u * WARP + lane_index(), at = Group(WARP_SHIFT).place(undecided(state[u]), n);
    if (undecided(state[u])) list[at] = own;
    else if (own < rows) pass_over(first + own, state[u]);
  }
  __syncwarp();
#pragma unroll 1
  for (int done = 0; done < n; done += WARP >> s.shift) {
    const int at = done + (lane_index() >> s.shift);
    const Row row(s, (at < n ? first + list[at] : s.rows) << s.shift);
    unsigned largest = row.live ? __ldg(keys + row.i) : 0;
    row.columns(s, [&](int j) { largest = max(largest, __ldg(keys + j)); });
    largest = row.largest(largest);
    if (row.leader()) visit(row.i, largest);
  }
}

struct SpreadArgs { Csr s; i64 tile; unsigned* seen; const unsigned* keys; flag fresh; };
KERNEL(spread, SpreadArgs) {
  each_undecided(a.s, int(a.tile), a.fresh ? nullptr : a.seen, a.keys, [](i64, unsigned) {}, [&](int i, unsigned largest) { a.seen[i] = largest; });
}

struct DecideArgs { Csr s; i64 tile; unsigned* next; const unsigned *keys, *seen; int* pending; i64 round; };
KERNEL(decide, DecideArgs) {
  bool pending = false;
  auto copy = [&](i64 i, unsigned key) {
    if (a.next != a.keys) a.next[i] = key;
  };
  each_undecided(a.s, int(a.tile), a.keys, a.seen, copy, [&](int i, unsigned largest) {
    const unsigned own = a.keys[i], next = largest >= COARSE ? FINE : largest <= own ? own | COARSE : own;
    if (next != own || a.next != a.keys) a.next[i] = next;
    pending |= next == own;
  });
  if (__any_sync(ALL, pending) && lane_index() == 0 && *a.pending != a.round) *a.pending = int(a.round);
}

struct InjectArgs { const unsigned* keys; int* index; double* val; i64 n; };
KERNEL(inject_count, InjectArgs) {
  if (thread_index() < a.n) a.index[thread_index()] = int(a.keys[thread_index()] >> 31);
}

KERNEL(inject_fill, InjectArgs) {
  if (thread_index() < a.n) a.index[thread_index()] = int(thread_index()), a.val[thread_index()] = 1;
}

struct WeighArgs { Csr s; i64 rule; flag settle; const unsigned* keys; const float* share; float* next; double *scale, *self; };
KERNEL(weigh, WeighArgs) {
  Row row(a.s);
  // A point's state is its share's bits or, before the first pass, its key.
  const unsigned* states = a.share ? reinterpret_cast<const unsigned*>(a.share) : a.keys;
  auto state = [&](int j) { return __ldg(states + j); };
  auto share = [&](unsigned bits) { return a.share ? __uint_as_float(bits) : float(bits >= COARSE || (bits == ISOLATED && a.rule != JOIN)); };
  const float own = row.live ? share(state(row.i)) : 0;
  const bool stays = !row.live || __ldg(a.keys + row.i) != FINE || (a.settle && own > 0);
  if (stays) row.skip();
  double diagonal = 0, all = 0, reached = 0;
  int unreached = 0;
  row.entries(a.s, state, [&](int j, double v, unsigned bits) {
    const float m = share(bits);
    if (j == row.i) diagonal = v;
    else all += v, reached += v * m, unreached += m == 0;
  });
  diagonal = row.sum(diagonal), all = row.sum(all), reached = row.sum(reached), unreached = row.sum(unreached);
  if (!row.leader()) return;

  double scale = 0, next = stays ? own : 0;
  if (reached != 0) {
    const double excess = -(diagonal + all) / all, total = reached + (a.rule == RESERVE && unreached ? (all - reached) / unreached : 0);
    const double damping = a.rule == JOIN ? 1 : 1 + (a.rule == STRETCH ? excess : excess * all / total);
    scale = 1 / (total * fmax(damping, 0.5)), next = reached / total;
  }
  a.scale[row.i] = scale, a.self[row.i] = stays, a.next[row.i] = float(next);
}
