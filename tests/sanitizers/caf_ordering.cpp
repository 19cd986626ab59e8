// Debian's CAF is not instrumented, so ThreadSanitizer cannot see the order that its mailboxes,
// scheduler and reference counts give, and would report every message as a race. The dynamic linker
// prefers these definitions to CAF's own. They show that order, so nothing has to be suppressed.

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <array>
#include <atomic>
#include <caf/actor_control_block.hpp>
#include <caf/blocking_actor.hpp>
#include <caf/defaults.hpp>
#include <caf/detail/sync_request_bouncer.hpp>
#include <caf/mailbox_element.hpp>
#include <caf/ref_counted.hpp>
#include <caf/scheduled_actor.hpp>
#include <thread>

namespace {

/// Calls CAF's own definition of a member function. Each has a signature of its own.
template <class Result, class... Arguments>
Result call_original(const char* symbol, std::type_identity_t<Arguments>... arguments) {
  static auto* const function =
      reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_NEXT, symbol));
  return function(std::forward<Arguments>(arguments)...);
}

bool drops_last(std::atomic<std::size_t>& references) {
  return references.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

}  // namespace

namespace caf {

// A message is sent before it is handled.

void scheduled_actor::enqueue(mailbox_element_ptr message, execution_unit* sender) {
  __tsan_release(message.get());
  // The mailbox begins with its atomic list, which an actor reads when it is asked for its size.
  __tsan_release(&mailbox());
  call_original<void, scheduled_actor*, mailbox_element_ptr, execution_unit*>(
      "_ZN3caf15scheduled_actor7enqueueESt10unique_ptrINS_15mailbox_elementENS_6detail8disposerEE"
      "PNS_14execution_unitE",
      this, std::move(message), sender);
}

scheduled_actor::activation_result scheduled_actor::reactivate(mailbox_element& message) {
  __tsan_acquire(&message);
  return call_original<activation_result, scheduled_actor*, mailbox_element&>(
      "_ZN3caf15scheduled_actor10reactivateERNS_15mailbox_elementE", this, message);
}

void blocking_actor::enqueue(mailbox_element_ptr message, execution_unit* sender) {
  __tsan_release(message.get());
  call_original<void, blocking_actor*, mailbox_element_ptr, execution_unit*>(
      "_ZN3caf14blocking_actor7enqueueESt10unique_ptrINS_15mailbox_elementENS_6detail8disposerEE"
      "PNS_14execution_unitE",
      this, std::move(message), sender);
}

intrusive::task_result blocking_actor::mailbox_visitor::operator()(mailbox_element& message) {
  __tsan_acquire(&message);
  return call_original<intrusive::task_result, mailbox_visitor*, mailbox_element&>(
      "_ZN3caf14blocking_actor15mailbox_visitorclERNS_15mailbox_elementE", this, message);
}

// It is also sent before an actor that exits drops it.

void detail::sync_request_bouncer::operator()(const mailbox_element& message) const {
  __tsan_acquire(const_cast<mailbox_element*>(&message));
  call_original<void, const sync_request_bouncer*, const mailbox_element&>(
      "_ZNK3caf6detail20sync_request_bouncerclERKNS_15mailbox_elementE", this, message);
}

// An actor is scheduled before it runs. This policy's queue has a mutex, which the sanitizer sees.

const atom_value defaults::scheduler::policy = atom("sharing");

// One turn of an actor ends before its next begins, on whichever thread.

resumable::resume_result scheduled_actor::resume(execution_unit* thread, std::size_t most) {
  static std::array<std::atomic_flag, 65521> running;
  std::atomic_flag& own = running[reinterpret_cast<std::uintptr_t>(this) % running.size()];
  while (own.test_and_set(std::memory_order_acquire))
    std::this_thread::yield();
  const auto result = call_original<resume_result, scheduled_actor*, execution_unit*, std::size_t>(
      "_ZN3caf15scheduled_actor6resumeEPNS_14execution_unitEm", this, thread, most);
  own.clear(std::memory_order_release);
  return result;
}

// Every use of an object comes before its last reference goes.

void ref_counted::deref() const noexcept {
  if (drops_last(rc_))
    request_deletion(true);
}

void intrusive_ptr_release_weak(actor_control_block* actor) {
  if (drops_last(actor->weak_refs))
    actor->block_dtor(actor);
}

void intrusive_ptr_release(actor_control_block* actor) {
  if (!drops_last(actor->strong_refs))
    return;
  actor->data_dtor(actor->get());
  intrusive_ptr_release_weak(actor);
}

}  // namespace caf
