// Adds a vector over all ranks:
//
//   troupe launch -n 4 -- ./hello_ranks

#include <troupe/troupe.hpp>

int main(int argc, char** argv) {
  auto world = troupe::communicator::from_environment(argc, argv);
  std::vector<int> values(1000, world.rank() + 1);
  world.allreduce(std::span{values}, troupe::reduce_op::sum);
  world.print("rank " + std::to_string(world.rank()) + " of " + std::to_string(world.size()) +
              " has the sum " + std::to_string(values.back()));
}
