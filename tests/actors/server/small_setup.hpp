#pragma once

#include "messages/training_setup.hpp"
#include "tests/support/fake_context.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/small_job.hpp"

namespace troupe::internal {

/// Generation 1 of a small job, on a node that hosts `ranks`. Data and the run go to `folder`.
inline training_setup small_setup(const scratch_folder& folder, std::vector<std::string> settings,
                                  const std::vector<std::uint32_t>& ranks = {},
                                  job_maker* make = small_job) {
  training_setup setup{{.generation = 1, .pool = std::make_shared<buffer_pool>()},
                       make(folder.path(), std::move(settings)),
                       folder.path()};
  for (const std::uint32_t rank : ranks)
    setup.ranks.push_back(neighbours_of(rank, setup.job->spec.cluster.workers));
  return setup;
}

inline payload filled(const training_setup& setup, std::size_t count, float value) {
  return setup.pool->copy_of<float>(std::vector<float>(count, value));
}

inline std::vector<float> floats_of(const payload& data) {
  return {data.view<float>().begin(), data.view<float>().end()};
}

}  // namespace troupe::internal
