#pragma once

// Compares a communicator's calls with plain serial computations. All ranks run the same function,
// and a wrong result throws `std::logic_error`.

#include <troupe/communicator.hpp>

namespace ranks {

/// Every call, blocking and in flight, at the lengths around the boundaries that `options` sets.
void sweep_lengths(troupe::communicator& world, const troupe::communicator_options& options);

/// Every call once, at one length.
void sweep_briefly(troupe::communicator& world, std::size_t count);

/// Every type with every operator, a reducer of its own, and rounding that all ranks share.
void sweep_types(troupe::communicator& world);

/// All of these, and also every root, tags, and communicators along the axes of a mesh.
void sweep(troupe::communicator& world, const troupe::communicator_options& options);

}  // namespace ranks
