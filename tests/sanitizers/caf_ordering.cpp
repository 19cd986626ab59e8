// Debian's CAF is not instrumented, so ThreadSanitizer cannot see the order that its mailboxes and
// reference counts give, and would report every message as a race. The dynamic linker prefers these
// definitions to CAF's own. They show that order and no more, so nothing has to be suppressed.

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <caf/actor_control_block.hpp>
#include <caf/mailbox_element.hpp>
#include <caf/ref_counted.hpp>
#include <caf/scheduled_actor.hpp>

namespace {

template <class Function>
Function* in_caf(const char* symbol) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, symbol));
}

bool drops_last(std::atomic<std::size_t>& references) {
  return references.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

}  // namespace

namespace caf {

void scheduled_actor::enqueue(mailbox_element_ptr message, execution_unit* sender) {
  static auto* const original =
      in_caf<void(scheduled_actor*, mailbox_element_ptr, execution_unit*)>(
          "_ZN3caf15scheduled_actor7enqueueESt10unique_ptrINS_15mailbox_elementENS_"
          "6detail8disposerEEPNS_"
          "14execution_unitE");
  __tsan_release(message.get());
  original(this, std::move(message), sender);
}

scheduled_actor::activation_result scheduled_actor::reactivate(mailbox_element& message) {
  static auto* const original = in_caf<activation_result(scheduled_actor*, mailbox_element&)>(
      "_ZN3caf15scheduled_actor10reactivateERNS_15mailbox_elementE");
  __tsan_acquire(&message);
  return original(this, message);
}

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
