// The kernels of a link between queues. internal/gpurt launches them, one thread an element.
#pragma once
#include "common.cuh"

// Either side may be a peer's memory or the host's.
struct CarryArgs { int* dst; const int* src; i64 words; };
KERNEL(carry, CarryArgs) {
  if (thread_index() < a.words) a.dst[thread_index()] = a.src[thread_index()];
}

// A piece is words from a peer's memory: the items of width words that index names or, without one, all in order.
// If the peer has failed, its index may hold anything, so no word past last is read.
struct Piece { int* dst; const int *src, *index; i64 words, width, last; };

// The pieces have whole blocks of threads, one after another.
struct PullArgs { Piece pieces[8]; };
KERNEL(pull, PullArgs) {
  STARTS_EARLY;
  i64 t = thread_index();
#pragma unroll
  for (const Piece& p : a.pieces) {
    if (t >= 0 && t < p.words) p.dst[t] = p.index ? p.src[min(unsigned(p.index[unsigned(t) / unsigned(p.width)]) * p.width + unsigned(t) % unsigned(p.width), p.last)] : p.src[t];
    t -= (p.words + BLOCK - 1) / BLOCK * BLOCK;
  }
}

// Adds the ranks' shares of n sums in the order of the ranks, from zero, as the host does.
struct SharesArgs { double* sums; const double* shares; i64 n, ranks; };
KERNEL(add_shares, SharesArgs) {
  STARTS_EARLY;
  const i64 k = thread_index();
  if (k >= a.n) return;
  double sum = 0;
#pragma unroll 8
  for (i64 rank = 0; rank < a.ranks; rank++) sum += a.shares[rank * a.n + k];
  a.sums[k] = sum;
}
