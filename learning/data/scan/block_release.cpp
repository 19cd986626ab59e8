#include "learning/data/scan/block_release.hpp"

#include "learning/data/dataset_view.hpp"
#include "learning/data/scan/ready_dataset.hpp"

namespace troupe::internal {

void release_blocks(const job_data& data) {
  for (const dataset* set : {data.train.get(), data.validation.get(), data.test.get()}) {
    while (const auto* const view = dynamic_cast<const dataset_view*>(set))
      set = &view->whole();
    if (const auto* const holder = dynamic_cast<const ready_dataset*>(set))
      holder->release_blocks();
  }
}

}  // namespace troupe::internal
