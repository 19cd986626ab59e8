#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "learning/base/ranges.hpp"

namespace troupe::internal {

/// Throws `bad_input` if OpenMP would give a thread of Troupe's own fewer than `threads`.
void require_kernel_threads(std::uint32_t threads);

/// Sets how many threads the kernels use when this thread calls them, or throws if it cannot have
/// that many. Sums are cut by this count, so their rounding depends on it.
void use_kernel_threads(std::uint32_t threads);

std::size_t kernel_threads();

/// For Troupe's own threads in a program whose OpenMP binds threads to places. That would put them
/// all on the first place; this lets the calling thread run on any.
void unbind_from_openmp_place();

/// Cuts [0, count) into a run for each kernel thread, and calls `work` on all at once. Kernels that
/// it calls use its own thread alone. Pass a lambda through `std::cref`, which allocates nothing.
void share_among_threads(std::size_t count, const std::function<void(range)>& work);

}  // namespace troupe::internal
