// Graphs, built node by node or captured from streams. Each node runs in the context that was current
// when it was added.
#include "state.h"

namespace emu {
namespace {

Result add_node(Context* ctx, Handle* node, Handle graph, const Handle* before, size_t count, Work work) {
  Object* g;
  TRY(find(graph, Object::graph, nullptr, &g));
  std::set<size_t> edges;
  for (size_t k = 0; k < count; k++) {
    auto i = g->nodes->index.find(before[k]);
    if (i == g->nodes->index.end() || !edges.insert(i->second).second) {
      return misuse(fail(invalid_value, "a dependency is repeated, or is not a node of the graph"));
    }
  }
  g->nodes->index[*node = ++last_handle] = g->nodes->nodes.size();
  g->nodes->nodes.push_back({ctx->handle, std::make_shared<const Work>(std::move(work)), edges});
  return 0;
}

// Reports whether every node leads to one of the last.
bool joined(const Graph& g, std::set<size_t> last) {
  for (size_t k = g.nodes.size(); k--;) {
    if (!last.count(k)) return false;
    last.insert(g.nodes[k].before.begin(), g.nodes[k].before.end());
  }
  return true;
}

struct KernelNode {
  Handle function;
  unsigned grid[3], block[3], shared;
  void **params, **extra;
  Handle kernel, context;
};

struct CopyNode {
  struct {
    size_t x, y, z, detail;
    int type;
    uintptr_t host, device, array, reserved;
    size_t pitch, height;
  } src, dst;
  size_t width, height, depth;
};

struct FillNode {
  uintptr_t dst;
  size_t pitch;
  unsigned value, element_size;
  size_t width, height;
};

}  // namespace

}  // namespace emu

using namespace emu;

API Result cuGraphCreate(Handle* graph, unsigned) {
  ENTER();
  *graph = create(Object::graph, ctx);
  objects[*graph].nodes = std::make_shared<Graph>();
  return 0;
}

API Result cuGraphDestroy(Handle graph) {
  ENTER();
  return destroy(graph, Object::graph);
}

API Result cuGraphAddKernelNode_v2(Handle* node, Handle graph, const Handle* before, size_t count, const KernelNode* p) {
  ENTER();
  Work work;
  TRY(launch_work(ctx, p->function, p->grid, p->block, p->shared, p->params, p->extra, &work));
  return add_node(ctx, node, graph, before, count, work);
}

API Result cuGraphAddMemcpyNode(Handle* node, Handle graph, const Handle* before, size_t count, const CopyNode* p, Handle context) {
  ENTER();
  if (context != ctx->handle || p->src.type != 4 || p->dst.type != 4 || p->height != 1 || p->depth != 1) {
    return misuse(fail(invalid_value, "only one-dimensional copies between unified addresses are emulated"));
  }
  Work work;
  TRY(copy_work(ctx, p->dst.device, p->src.device, p->width, &work));
  return add_node(ctx, node, graph, before, count, work);
}

API Result cuGraphAddMemsetNode(Handle* node, Handle graph, const Handle* before, size_t count, const FillNode* p, Handle context) {
  ENTER();
  if (context != ctx->handle || p->element_size != 4 || p->height != 1) {
    return misuse(fail(invalid_value, "only one-dimensional fills of words are emulated"));
  }
  Work work;
  TRY(fill_work(ctx, p->dst, p->value, p->width, &work));
  return add_node(ctx, node, graph, before, count, work);
}

// A kernel that starts early waits before it touches memory, so its edge orders as any other does.
API Result cuGraphAddDependencies_v2(Handle graph, const Handle* from, const Handle* to, const uint64_t* edge, size_t count) {
  ENTER();
  Object* g;
  TRY(find(graph, Object::graph, nullptr, &g));
  auto& [nodes, index, capturing, spoilt] = *g->nodes;
  if (count != 1 || *edge != 0x010001 || !index.count(*from) || !index.count(*to) || index[*from] >= index[*to]) {
    return misuse(fail(invalid_value, "only one programmatic edge to a later node is emulated"));
  }
  Graph::Node &first = nodes[index[*from]], &second = nodes[index[*to]];
  if (!first.work->kernel || !second.work->kernel || first.context != second.context || !second.before.insert(index[*from]).second) {
    return misuse(fail(invalid_value, "a programmatic edge is repeated, or does not join kernels of one context"));
  }
  return 0;
}

// Priorities promise no order, so they are only checked.
API Result cuGraphKernelNodeSetAttribute(Handle, int attribute, const void*) {
  ENTER();
  return attribute == 8 ? 0 : misuse(fail(invalid_value, "only a node's priority is emulated"));
}

API Result cuStreamBeginCapture_v2(Handle stream, int mode) {
  ENTER();
  std::shared_ptr<Stream> s;
  TRY(find_stream(ctx, stream, &s));
  if (mode != 2 || s->blocking || s->end.captured()) {
    return misuse(fail(invalid_value, "only one relaxed capture of a non-blocking stream is emulated"));
  }
  s->end.capture = std::make_shared<Graph>(), s->end.nodes = {};
  s->end.capture->capturing = s->origin = true;
  return 0;
}

API Result cuStreamEndCapture(Handle stream, Handle* graph) {
  ENTER();
  std::shared_ptr<Stream> s;
  TRY(find_stream(ctx, stream, &s));
  if (!s->origin) return misuse(fail(invalid_value, "no capture began in this stream"));
  auto g = std::move(s->end.capture);
  g->capturing = s->origin = false;
  auto nodes = std::make_shared<Graph>(std::move(*g));
  if (nodes->spoilt) return fail(capture_invalidated, "the capture was invalidated");
  if (!joined(*nodes, s->end.nodes)) return fail(capture_unjoined, "capturing stream has unjoined work");
  *graph = create(Object::graph, ctx);
  objects[*graph].nodes = nodes;
  return 0;
}

API Result cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long) {
  ENTER();
  Object* g;
  TRY(find(graph, Object::graph, ctx, &g));
  if (graph_fault.strikes()) return fail(out_of_memory, "out of memory");
  *executable = create(Object::executable, ctx);
  objects[*executable].nodes = std::make_shared<Graph>(*g->nodes);
  counters.graphs_built++;
  return 0;
}

// A launch follows the stream's work and the graph's last launch.
API Result cuGraphLaunch(Handle executable, Handle stream) {
  ENTER();
  Object* g;
  std::shared_ptr<Stream> s;
  TRY(find(executable, Object::executable, ctx, &g));
  TRY(find_stream(ctx, stream, &s));
  if (s->end.captured()) return misuse(fail(capture_unsupported, "a graph is launched in a capture"));
  for (const Graph::Node& node : g->nodes->nodes) TRY(health(node.context));
  counters.graph_launches++;
  s->end.tasks.insert(s->end.tasks.end(), g->point.tasks.begin(), g->point.tasks.end());
  TRY(enqueue(ctx, stream, {}));
  Tasks tasks;
  for (const Graph::Node& node : g->nodes->nodes) {
    Tasks before = node.before.empty() ? s->end.tasks : Tasks();
    for (size_t k : node.before) before.push_back(tasks[k]);
    tasks.push_back(schedule(node.context, node.work, before));
  }
  s->end.tasks.insert(s->end.tasks.end(), tasks.begin(), tasks.end());
  TRY(enqueue(ctx, stream, {}));
  g->point = {s->end.tasks};
  return 0;
}

API Result cuGraphExecDestroy(Handle executable) {
  ENTER();
  wake();  // NCCL waits for its graphs to go
  return destroy(executable, Object::executable);
}
