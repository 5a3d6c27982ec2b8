// Streams, events and launches.
#include <chrono>

#include "state.h"

namespace emu {
namespace {

constexpr size_t backlog = 1024;  // as on a GPU, a full stream makes the host wait
constexpr Handle per_thread_stream = 2;  // 0 and 1 name the legacy default stream

void append(Tasks& to, const Tasks& tasks) { to.insert(to.end(), tasks.begin(), tasks.end()); }

// The legacy default stream and the blocking streams of its context wait for each other.
void take_turn(Context* ctx, Stream* s) {
  if (s != ctx->legacy_stream.get()) {
    if (s->blocking && ctx->legacy_stream) append(s->end.tasks, ctx->legacy_stream->end.tasks);
    return;
  }
  for (auto& [thread, other] : ctx->thread_streams) append(s->end.tasks, other->end.tasks);
  for (auto& [handle, o] : objects) {
    if (o.kind == Object::stream && o.context == ctx->handle && o.queue->blocking) append(s->end.tasks, o.queue->end.tasks);
  }
}

Result outside_capture(const Point& p) {
  if (!p.captured()) return 0;
  p.capture->spoilt = true;
  return misuse(fail(capture_unsupported, "the host waits for work that is being captured"));
}

}  // namespace

Result launch_work(Context* ctx, Handle function, const unsigned grid[3], const unsigned block[3], unsigned shared,
                   void** params, void** extra, Work* work) {
  Object* f;
  TRY(find(function, Object::function, ctx, &f));
  const Kernel* k = f->kernel;
  if (!grid[0] || grid[0] > INT32_MAX || !block[0] || block[0] > max_threads || shared > max_shared ||
      grid[1] != 1 || grid[2] != 1 || block[1] != 1 || block[2] != 1) {
    return fail(invalid_value, "kernel %s: grid %u, block %u, %u shared bytes", k->name, grid[0], block[0], shared);
  }
  if (params || !extra || extra[0] != (void*)1 || extra[2] != (void*)2 || extra[4]) {
    return misuse(fail(invalid_value, "only parameters in one buffer are emulated"));
  }
  size_t bytes = *static_cast<size_t*>(extra[3]);
  if (bytes != k->bytes) return fail(invalid_value, "kernel %s takes %zu bytes of parameters, not %zu", k->name, k->bytes, bytes);
  auto words = static_cast<const uint64_t*>(extra[1]);
  work->addresses = {words, words + bytes / 8}, work->kernel = true;
  work->run = [launch = Launch{k, grid[0], block[0], shared, {words, words + bytes / 8}}, ctx]() -> Result {
    Device& d = devices[ctx->device];
    d.launches++;
    if (d.crash.strikes()) return fail(launch_failed, "unspecified launch failure");
    for (uint64_t word : launch.words) {
      if (Result r = check_parameter(ctx->handle, word)) return fail(r, "kernel %s: %s", launch.kernel->name, last_message().c_str());
    }
    TRY(execute(launch));
    touch_peers(ctx, launch.words);
    return 0;
  };
  return 0;
}

Result find_stream(Context* ctx, Handle stream, std::shared_ptr<Stream>* queue) {
  if (stream <= per_thread_stream) {
    auto& s = stream == per_thread_stream ? ctx->thread_streams[pthread_self()] : ctx->legacy_stream;
    if (!s) s = std::make_shared<Stream>(Stream{ctx->handle, true});
    return *queue = s, 0;
  }
  Object* s;
  TRY(find(stream, Object::stream, ctx, &s));
  return *queue = s->queue, 0;
}

Result enqueue(Context* ctx, Handle stream, Work work) {
  std::shared_ptr<Stream> s;
  TRY(find_stream(ctx, stream, &s));
  auto shared = std::make_shared<const Work>(std::move(work));
  if (Point& end = s->end; end.captured()) {
    end.capture->nodes.push_back({ctx->handle, shared, end.nodes});
    end.nodes = {end.capture->nodes.size() - 1};
    return 0;
  }
  take_turn(ctx, s.get());
  s->end.tasks = {schedule(ctx->handle, shared, s->end.tasks)};
  s->recent.push_back(s->end.tasks[0]);
  if (s->recent.size() <= backlog) return 0;
  Tasks oldest = {s->recent.front()};
  s->recent.pop_front();
  return wait_for(oldest);
}

Result finish(Context* ctx, Handle stream) {
  std::shared_ptr<Stream> s;
  TRY(find_stream(ctx, stream, &s));
  TRY(outside_capture(s->end));
  counters.waits++;
  TRY(wait_for(Tasks(s->end.tasks)));
  return health(s->context);
}

}  // namespace emu

using namespace emu;

API Result cuStreamCreateWithPriority(Handle* stream, unsigned flags, int) {
  ENTER();
  const unsigned non_blocking = 1;
  if (flags & ~non_blocking) return misuse(fail(invalid_value, "stream flags %#x", flags));
  *stream = create(Object::stream, ctx);
  objects[*stream].queue = std::make_shared<Stream>(Stream{ctx->handle, !flags});
  return 0;
}

// The stream's work goes on.
API Result cuStreamDestroy_v2(Handle stream) {
  ENTER();
  Object* s;
  TRY(find(stream, Object::stream, ctx, &s));
  return destroy(stream, Object::stream);
}

API Result cuStreamSynchronize(Handle stream) {
  ENTER();
  return finish(ctx, stream);
}

API Result cuStreamQuery(Handle stream) {
  ENTER();
  std::shared_ptr<Stream> s;
  TRY(find_stream(ctx, stream, &s));
  TRY(outside_capture(s->end));
  bool done = advance_to(s->end.tasks);
  TRY(health(ctx->handle));
  return done ? 0 : fail(not_ready, "device not ready");
}

// Waiting for an event of a capture draws the stream into it.
API Result cuStreamWaitEvent(Handle stream, Handle event, unsigned) {
  ENTER();
  Object* e;
  std::shared_ptr<Stream> s;
  TRY(find(event, Object::event, nullptr, &e));
  TRY(find_stream(ctx, stream, &s));
  Point &end = s->end, &point = e->point;
  if (point.capture ? !point.captured() || (end.captured() && end.capture != point.capture) : end.captured()) {
    return misuse(fail(capture_isolation, "a dependency crosses the border of a capture"));
  }
  if (!point.capture) {
    append(end.tasks, point.tasks);
    return enqueue(ctx, stream, {});
  }
  if (!end.captured()) end.capture = point.capture, end.nodes = {};
  end.nodes.insert(point.nodes.begin(), point.nodes.end());
  return 0;
}

API Result cuEventCreate(Handle* event, unsigned flags) {
  ENTER();
  *event = create(Object::event, ctx);
  if (!(flags & 2)) objects[*event].time = std::make_shared<double>();
  return 0;
}

API Result cuEventDestroy_v2(Handle event) {
  ENTER();
  return destroy(event, Object::event);
}

API Result cuEventRecord(Handle event, Handle stream) {
  ENTER();
  Object* e;
  std::shared_ptr<Stream> s;
  TRY(find(event, Object::event, ctx, &e));
  TRY(find_stream(ctx, stream, &s));
  if (s->end.captured()) return e->point = s->end, 0;
  TRY(enqueue(ctx, stream, {[time = e->time] {
    using namespace std::chrono;
    if (time) *time = duration<double, std::milli>(steady_clock::now().time_since_epoch()).count();
    return 0;
  }}));
  e->point = {s->end.tasks};
  return 0;
}

API Result cuEventSynchronize(Handle event) {
  LOCK();
  Object* e;
  TRY(find(event, Object::event, nullptr, &e));
  TRY(outside_capture(e->point));
  counters.waits++;
  Handle context = e->context;
  TRY(wait_for(Tasks(e->point.tasks)));
  return health(context);
}

API Result cuEventElapsedTime(float* ms, Handle start, Handle end) {
  ENTER();
  Object *a, *b;
  TRY(find(start, Object::event, ctx, &a));
  TRY(find(end, Object::event, ctx, &b));
  for (Object* e : {a, b}) {
    if (!e->time || e->point.tasks.empty()) return misuse(fail(invalid_handle, "the event is not timed, or was never recorded"));
    if (!e->point.tasks[0]->done) return fail(not_ready, "device not ready");
  }
  *ms = *b->time - *a->time;
  return 0;
}

API Result cuLaunchKernel(Handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                          unsigned shared, Handle stream, void** params, void** extra) {
  ENTER();
  const unsigned grid[] = {gx, gy, gz}, block[] = {bx, by, bz};
  Work work;
  TRY(launch_work(ctx, function, grid, block, shared, params, extra, &work));
  return enqueue(ctx, stream, work);
}
