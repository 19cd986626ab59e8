#include "learning/job/ready_made.hpp"

#include <string>
#include <vector>

#include "learning/data/batch_reader.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

/// The age, rate and flag of the first row, as a ready-made model gets them.
std::vector<float> first_numbers(const std::vector<std::string>& settings) {
  scratch_folder folder;
  folder.write("rows.csv", "clicked,age,rate,flag\n1,60,0.03,0\n0,20,0.01,1\n");
  job spec = parse_job(
      R"({"data": {"train": "rows.csv", "label": "clicked", "numeric": ["age", "rate", "flag"]},
          "model": {"type": "dcn_v2"}, "train": {"epochs": 1, "optimizer": {"type": "sgd"}}})",
      folder.path(), {.settings = settings});
  batch first;
  batch_reader(open_data_of(spec, {}).train, {1}, 0, 1).read(0, first);
  return first.sources.front();
}

TEST(ready_made, standardizes_all_numbers_but_flags) {
  EXPECT_THAT(first_numbers({}), ElementsAre(1, FloatEq(1), 0));
  EXPECT_THAT(first_numbers({"data.numeric_transform.age=none"}), ElementsAre(60, FloatEq(1), 0));
  EXPECT_THAT(first_numbers({"data.standardize=false"}), ElementsAre(60, 0.03F, 0));
}

TEST(ready_made, a_features_own_transform_overrules_that_of_all_columns) {
  EXPECT_THAT(first_numbers({"data.numeric=rate", "data.numeric_transform=standardize",
                             R"(data.features=[{"name": "age", "type": "number",
                                                "transform": "none"}])"}),
              testing::UnorderedElementsAre(60, FloatEq(1)));
}

}  // namespace
}  // namespace troupe::internal
