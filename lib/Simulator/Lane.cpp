// Lanes use Boost's raw contexts, because a `fiber` unwinds its stack when it is dropped. After a
// fault the lanes are simply abandoned: their stacks hold generated code's frames and own nothing.

#include "Lane.h"

#include <boost/context/detail/fcontext.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

using namespace mlir::tile::sim;
namespace context = boost::context;

static constexpr size_t kStackBytes = size_t{1024} * 1024;

StackPool::~StackPool() {
  for (std::byte *top : tops) {
    context::stack_context stack;
    stack.sp = top;
    stack.size = kStackBytes + context::stack_traits::page_size();
    context::protected_fixedsize_stack(kStackBytes).deallocate(stack);
  }
}

std::span<std::byte> StackPool::operator[](size_t index) {
  while (tops.size() <= index)
    tops.push_back(
        static_cast<std::byte *>(context::protected_fixedsize_stack(kStackBytes).allocate().sp));
  // Lanes touch the same places of their frames in turn. Staggering spreads those over the cache.
  size_t stagger = index % 64 * 64;
  return {tops[index] - kStackBytes, kStackBytes - stagger};
}

void Lane::start(KernelEntry entry, void *const *parameters) {
  struct Start {
    Lane *lane;
    KernelEntry entry;
    void *const *parameters;
  } start{this, entry, parameters};
  auto run = [](context::detail::transfer_t from) {
    const auto *start = static_cast<const Start *>(from.data);
    Lane *lane = start->lane;
    lane->suspended = from.fctx;
    start->entry(lane, start->parameters);
    lane->site = nullptr;
    context::detail::jump_fcontext(lane->suspended, nullptr);
  };
  void *fresh = context::detail::make_fcontext(stack.data() + stack.size(), stack.size(), run);
  suspended = context::detail::jump_fcontext(fresh, &start).fctx;
}

void Lane::resume() { suspended = context::detail::jump_fcontext(suspended, nullptr).fctx; }

void Lane::yield(Lane *lane, const Site *site, std::byte *buffer) {
  if (!site)
    return;
  lane->site = site;
  lane->buffer = buffer;
  lane->resume();
}
