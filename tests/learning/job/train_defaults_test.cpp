#include "learning/job/train_defaults.hpp"

#include <fmt/format.h>

#include <string>
#include <vector>

#include "config/json_text.hpp"
#include "learning/job/prepared_job.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::Contains;
using testing::HasSubstr;

class train_defaults_test : public testing::Test {
 protected:
  train_defaults_test() {
    std::string text = "user,clicked,price\n";
    for (int row = 0; row < 640; ++row)
      text += fmt::format("{},{},{}\n", row % 7, row % 2, 200'000 + 1024 * (row % 3 - 1) * 1.25);
    folder.write("rows.csv", text);
  }

  job parsed(const std::vector<std::string>& settings) const {
    return parse_job(R"({"data": {"train": "rows.csv", "label": "clicked", "categorical": "user"},
                         "model": {"type": "wide_deep"}})",
                     folder.path(), {.settings = settings});
  }

  static json train_of(const prepared_job& ready) {
    return json::parse(ready.spec.train.options.json_text());
  }

  /// Null if the tables have the job's.
  static json table_optimizer_of(const prepared_job& ready) {
    return json::parse(ready.model->tables.front().options.json_text())["optimizer"];
  }

  scratch_folder folder;
};

TEST_F(train_defaults_test, a_job_without_train_holds_out_rows_stops_early_and_says_so) {
  const prepared_job ready(parsed({}));
  EXPECT_EQ(ready.data.validation->rows(), 64);
  EXPECT_THAT(ready.data.notes, Contains(HasSubstr("64 rows of data.train are held out")));
  EXPECT_EQ(train_of(ready)["schedule"]["type"], "plateau");
  EXPECT_TRUE(ready.spec.train.early_stopping);
  EXPECT_GT(table_optimizer_of(ready)["weight_decay"], 0);
  EXPECT_EQ(prepared_job(parsed({"cluster.workers=3", "train.epochs=7"})).identity, ready.identity);
}

TEST_F(train_defaults_test, a_job_with_epochs_and_an_optimizer_gets_nothing_but_a_batch_size) {
  const prepared_job ready(parsed({"train.epochs=2", "train.optimizer.type=sgd"}));
  EXPECT_EQ(ready.data.validation, nullptr);
  EXPECT_EQ(train_of(ready),
            json::parse(R"({"epochs": 2, "optimizer": {"type": "sgd"}, "batch_size": 32})"));
  EXPECT_EQ(table_optimizer_of(ready), nullptr);
}

TEST_F(train_defaults_test, one_key_changes_only_itself) {
  const prepared_job ready(parsed(
      {"train.optimizer.lr=0.5", "train.early_stopping.metric=auc", "data.split.validation=0.25"}));
  EXPECT_EQ(ready.data.validation->rows(), 160);
  EXPECT_EQ(train_of(ready)["optimizer"], json::parse(R"({"type": "adam", "lr": 0.5})"));
  EXPECT_EQ(table_optimizer_of(ready)["lr"], 0.5);
  EXPECT_EQ(ready.spec.train.early_stopping->metric, "auc");
}

TEST_F(train_defaults_test, batches_grow_with_the_rows) {
  for (const auto& [rows, batch_size] : {std::pair{10, 32}, {30'000, 256}, {90'000'000, 4096}}) {
    job spec = parsed({});
    complete_train(spec, {}, rows, 1);
    EXPECT_EQ(spec.train.batch_size, batch_size);
  }
}

TEST_F(train_defaults_test, a_number_is_learnt_in_its_own_units) {
  const prepared_job ready(parsed({R"(data.label=["clicked", "price"])"}));
  const json model = json::parse(ready.recipe);
  const json& scale = model["layers"].back()["parameters"];
  EXPECT_EQ(scale["weight"]["init"]["value"], 1024);
  EXPECT_NEAR(scale["bias"]["init"]["value"].get<double>(), 200'000, 100);
  EXPECT_EQ(model["tasks"]["price"]["weight"], 1.0 / 1024 / 1024);
  EXPECT_EQ(model["tasks"]["clicked"]["weight"], 1);
}

TEST_F(train_defaults_test, several_worker_groups_are_told_what_to_give) {
  EXPECT_THAT(error_from([&] { const prepared_job ready(parsed({"cluster.worker_groups=2"})); }),
              HasSubstr("give train.epochs and train.optimizer"));
}

}  // namespace
}  // namespace troupe::internal
