#pragma once

// What the kernels that run oneDNN's primitives share.

#include <dnnl.hpp>
#include <new>
#include <unordered_map>

#include "config/precision.hpp"
#include "learning/kernels/buffer.hpp"

namespace troupe::internal::one_dnn {

using layout = dnnl::memory::format_tag;

template <class... Sizes>
dnnl::memory::dims dimensions(Sizes... sizes) {
  return {static_cast<dnnl::memory::dim>(sizes)...};
}

template <class... Sizes>
dnnl::memory::desc tensor(precision type, layout order, Sizes... sizes) {
  using data_type = dnnl::memory::data_type;
  return {dimensions(sizes...), type == precision::float32 ? data_type::f32 : data_type::bf16,
          order};
}

/// oneDNN's own scratchpads belong to the thread that made the primitive, and ours change threads.
inline dnnl::primitive_attr own_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// oneDNN has its own way to say that an allocation failed.
inline void throw_if_out_of_memory(const dnnl::error& refusal) {
  if (refusal.status == dnnl_out_of_memory)
    throw std::bad_alloc();
}

/// A primitive and its arguments, which are pointed at the caller's memory for each run.
class operation {
 public:
  explicit operation(const dnnl::primitive_desc_base& description)
      : description_(description),
        primitive_(description.get()),
        scratchpad_bytes_(layout_of(DNNL_ARG_SCRATCHPAD).get_size()) {}

  dnnl::memory::desc layout_of(int argument) const {
    return description_.query_md(dnnl::query::exec_arg_md, argument);
  }

  void bind(int argument, const void* data) {
    dnnl::memory& memory = arguments_[argument];
    if (!memory)
      memory = dnnl::memory(layout_of(argument), description_.get_engine(), DNNL_MEMORY_NONE);
    // oneDNN has one memory type for what it reads and what it writes.
    memory.set_data_handle(const_cast<void*>(data));
  }

  void run(dnnl::stream& stream, buffer<std::byte>& scratchpad) {
    bind(DNNL_ARG_SCRATCHPAD, scratchpad.room_for(scratchpad_bytes_).data());
    primitive_.execute(stream, arguments_);
    stream.wait();
  }

 private:
  dnnl::primitive_desc_base description_;
  dnnl::primitive primitive_;
  std::size_t scratchpad_bytes_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

}  // namespace troupe::internal::one_dnn
