// Clusters generated points. Kill any rank meanwhile, and the centres come out the same:
//
//   troupe launch -n 4 -- ./kmeans 2000

#include <cstdio>
#include <cstdlib>

#include "fit.hpp"

namespace {

kmeans::clusters fit_despite_losses(troupe::communicator& world, std::uint64_t iterations) {
  for (;;) {
    try {
      return kmeans::fit(world, iterations);
    } catch (const troupe::rank_lost& loss) {
      // The `load_checkpoint` in `fit` waits until the launcher has restarted the lost rank.
      std::fprintf(stderr, "rank %d goes back to the checkpoint: %s\n", world.rank(), loss.what());
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  char* rest = nullptr;
  const long long iterations = argc > 1 ? std::strtoll(argv[1], &rest, 10) : 0;
  if (iterations < 1 || *rest != '\0') {
    std::fputs("usage: kmeans ITERATIONS [SETTING=VALUE...]\n", stderr);
    return 2;
  }
  try {
    auto options = troupe::communicator_options::from_environment(argc, argv);
    // The argument only says when to stop, so a run with another may resume these checkpoints.
    if (options.identity.empty())
      options.identity = "kmeans";
    troupe::communicator world(options);
    const kmeans::clusters found = fit_despite_losses(world, iterations);
    if (world.rank() == 0) {
      for (const kmeans::cluster& each : found)
        std::printf("centre %.17g %.17g\n", each.centre().x, each.centre().y);
    }
  } catch (const troupe::error& cause) {
    std::fprintf(stderr, "%s\n", cause.what());
    return static_cast<int>(cause.kind());
  }
}
