// The emulated driver's objects. One lock guards them all, and is held while a kernel runs.
#pragma once
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "executor.h"

#define API extern "C" __attribute__((visibility("default")))
#define TRY(call) \
  if (emu::Result result_ = (call)) return result_
// Begins a call that needs no context; one that needs a usable one, named ctx.
#define LOCK()                                   \
  std::lock_guard<std::mutex> guard(emu::mutex); \
  if (emu::shut_down) return emu::deinitialized
#define ENTER()      \
  LOCK();            \
  emu::Context* ctx; \
  TRY(emu::current(&ctx))

namespace emu {

using Result = int;
using Handle = uintptr_t;  // never reused, so a stale one is always noticed

enum : Result {
  invalid_value = 1,
  out_of_memory = 2,
  deinitialized = 4,
  device_unavailable = 46,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  no_binary = 209,
  peer_unsupported = 217,
  invalid_ptx = 218,
  unsupported_ptx = 222,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  peer_already_enabled = 704,
  launch_failed = 719,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_unjoined = 904,
  capture_isolation = 905,
  unknown = 999,
};

constexpr int max_devices = 16, max_threads = 1024;
constexpr size_t max_shared = 48 << 10;

enum Peers { peers_working, peers_missing, peers_corrupting, peers_corrupting_stores };

// Fails `count` events in a row (all, if negative) after letting `skip` pass.
struct Fault {
  int64_t skip = 0, count = 0;
  bool strikes() {
    if (!count || skip-- > 0) return false;
    if (count > 0) count--;
    return true;
  }
};

struct Device {
  int64_t total = int64_t(16) << 30, used = 0, peak = 0, launches = 0;
  Handle primary = 0;
  int references = 0;
  int architecture = 70;
  int mode = 0;                          // a CUcomputemode
  bool taken = false;                    // another process has a context on it
  int64_t others = 0, contexts_made = 0;  // bytes that other processes hold; by this one
  Fault crash;
};

struct Stream;

struct Context {
  Handle handle;
  int device;
  Result sticky = 0;
  std::string reason;
  std::set<Handle> peers;
  std::shared_ptr<Stream> legacy_stream;
  std::map<pthread_t, std::shared_ptr<Stream>> thread_streams;
};

struct Launch {
  const Kernel* kernel;
  unsigned grid, block, shared;
  std::vector<uint64_t> words;
};

// Work that returns not_ready waits for another rank, and runs again after the next call of wake.
struct Work {
  std::function<Result()> run;
  std::vector<uint64_t> addresses;  // that it may touch
  bool kernel = false;
};

// Queued work, which follows the tasks in before and nothing else.
struct Task;
using Tasks = std::vector<std::shared_ptr<Task>>;
struct Task {
  Handle context;
  std::shared_ptr<const Work> work;
  Tasks before, after;
  size_t missing = 0;  // of before
  uint64_t wanted = 0;  // by which wait
  bool done = false;
};

struct Graph {
  struct Node {
    Handle context;
    std::shared_ptr<const Work> work;
    std::set<size_t> before;
  };
  std::vector<Node> nodes;
  std::map<Handle, size_t> index;
  bool capturing = false, spoilt = false;
};

// A point in a stream: what later work follows. In a capture those are nodes of its graph.
struct Point {
  Tasks tasks;
  std::shared_ptr<Graph> capture;
  std::set<size_t> nodes;
  bool captured() const { return capture && capture->capturing; }
};

struct Stream {
  Handle context;
  bool blocking;  // it takes turns with the legacy default stream
  Point end;
  std::deque<std::shared_ptr<Task>> recent;
  bool origin = false;  // of its capture
};

// A module, function, stream, event or graph. Each belongs to the context that made it.
struct Object {
  enum Kind { module, function, stream, event, graph, executable } kind;
  Handle context;
  const Kernel* kernel = nullptr;
  Handle parent = 0;  // a function's module
  std::shared_ptr<Stream> queue;
  Point point;                   // an event's; the end of an instantiated graph's last launch
  std::shared_ptr<double> time;  // of a timed event
  std::shared_ptr<Graph> nodes;
  std::set<std::string> entries;  // a module's
};

struct Allocation {
  Handle context;
  int device;  // -1: pinned host memory
  size_t bytes;
  char* pages;
  size_t mapped;
};

struct Counters {
  int64_t pinned = 0, pinned_peak = 0, device_allocations = 0, pinned_allocations = 0;
  int64_t cubins = 0, ptx_modules = 0;
  int64_t graphs_built = 0, graph_launches = 0, peer_bytes = 0, pageable_bytes = 0, peer_kernels = 0, nccl_bytes = 0, waits = 0, misuses = 0;
};

inline std::mutex mutex;
inline bool shut_down;
inline bool contagious;  // a sticky error spoils every context, present and future
inline int device_count = -1;
inline Device devices[max_devices];
inline std::map<Handle, Context> contexts;
inline std::map<Handle, Object> objects;
inline std::map<uintptr_t, Allocation> allocations;
inline Handle last_handle = 0x1000;
inline Counters counters;
inline Peers peers = peers_working;
inline Fault device_fault, pinned_fault, graph_fault, cubin_fault, ptx_fault;
inline Fault nccl_start_fault, nccl_link_fault, nccl_data_fault;
inline int64_t largest_pinned = INT64_MAX;
inline int64_t module_room = 0;  // the free bytes without which a module is not loaded
inline std::string first_misuse;
extern const Kernel* kernels;

inline size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

// context.cc
Result fail(Result code, const char* format, ...) __attribute__((format(printf, 2, 3)));
std::string last_message();
Result misuse(Result code);  // counts the failure as the caller's mistake
Result current(Context** ctx);
Result health(Handle context);
Handle create(Object::Kind kind, Context* ctx);
Result find(Handle handle, Object::Kind kind, Context* owner, Object** object);  // any owner, if null
Result destroy(Handle handle, Object::Kind kind);

// memory.cc
char* map_pages(size_t bytes, int protection);
std::string describe(uintptr_t address);
Result reachable(Handle context, uintptr_t address, size_t bytes);
Result check_parameter(Handle context, uint64_t word);
void touch_peers(Context* ctx, const std::vector<uint64_t>& words);
void free_memory_of(Handle context);
Result copy_work(Context* ctx, uintptr_t dst, uintptr_t src, size_t bytes, Work* work);
Result fill_work(Context* ctx, uintptr_t dst, unsigned value, size_t count, Work* work);

// schedule.cc
std::shared_ptr<Task> schedule(Handle context, std::shared_ptr<const Work> work, const Tasks& before);
bool advance_to(const Tasks& tasks);  // false if they wait for work that is not queued yet
Result wait_for(const Tasks& tasks);
Result wait_until(const std::function<bool()>& condition, const char* what);  // lets go of the lock meanwhile
void finish_context(Handle context);
void wake();
bool in_use(uintptr_t address, size_t bytes);
void shuffle(uint64_t seed);
void forget_tasks();

// stream.cc
Result find_stream(Context* ctx, Handle stream, std::shared_ptr<Stream>* queue);
Result enqueue(Context* ctx, Handle stream, Work work);
Result finish(Context* ctx, Handle stream);
Result launch_work(Context* ctx, Handle function, const unsigned grid[3], const unsigned block[3], unsigned shared,
                   void** params, void** extra, Work* work);

// control.cc
Result set_from_environment();

// executor.cc
Result execute(const Launch& launch);
void stop_executor();

}  // namespace emu
