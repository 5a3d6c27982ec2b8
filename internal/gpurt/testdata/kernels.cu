// Kernels for the tests of the queue. kernels.ptx is made from this file by go generate.
#ifndef AMGSRV_EMULATED
#define KERNEL(name, Args) extern "C" __global__ void name(Args a)
#define DYNAMIC_SHARED(name) extern __shared__ __align__(16) char name[]
#endif

struct Axpy {
  long long n;
  double alpha;
  const double* x;  // ones, if absent
  double* y;
};

// y += alpha x
KERNEL(axpy, Axpy) {
  long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < a.n) a.y[i] += a.alpha * (a.x ? a.x[i] : 1);
}

struct Sum {
  long long n;
  const int* x;
  int* total;
};

// total += the sum of x, through both kinds of shared memory
KERNEL(sum, Sum) {
  DYNAMIC_SHARED(memory);
  __shared__ int partial[32];
  int* staged = (int*)memory;
  long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  staged[threadIdx.x] = i < a.n ? a.x[i] : 0;
  __syncthreads();
  int s = staged[blockDim.x - 1 - threadIdx.x];
  for (int d = 16; d; d /= 2) s += __shfl_down_sync(~0u, s, d);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = s;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  s = threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0;
  for (int d = 16; d; d /= 2) s += __shfl_xor_sync(~0u, s, d);
  if (threadIdx.x == 0) atomicAdd(a.total, s);
}

struct Warp {
  int* out;
};

// Eight results for each lane, to be the same on a GPU and emulated.
KERNEL(warp, Warp) {
  int t = threadIdx.x, *out = a.out + 8 * t;
  out[0] = __shfl_sync(~0u, t, 11, 8);
  out[1] = __shfl_up_sync(~0u, t, 3, 16);
  out[2] = (int)__shfl_down_sync(~0u, (double)t, 2, 4);
  out[3] = (int)(__shfl_xor_sync(~0u, (long long)t << 32, 5) >> 32);
  out[4] = __ballot_sync(~0u, t % 3 == 0);
  out[5] = __any_sync(~0u, t == 40);
  out[6] = __all_sync(~0u, t != 40);
  out[7] = __popc(t) + 100 * __clz(t) + 10000 * __ffs(t);
}
