// Tables that several layers read, in whole steps of back-propagation.

#include "tests/learning/net/lone_worker.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

graph graph_with_named_tables(const std::string& layers) {
  const std::string text = fmt::format(R"({{"loss": "mse", "layers": [{}]}})", layers);
  return build_graph(read_model(section::parse(text, "model")), mixed_sources);
}

/// Three readers on two sources with these tables, and a layer that keeps its own.
graph three_readers(std::string_view first, std::string_view second, std::string_view third) {
  return graph_with_named_tables(fmt::format(R"(
      {{"name": "a", "type": "embedding", "inputs": "features", "dim": 3, "table": "{}"}},
      {{"name": "b", "type": "embedding", "inputs": "categorical", "dim": 3, "table": "{}"}},
      {{"name": "c", "type": "fm", "inputs": "features", "dim": 3, "table": "{}"}},
      {{"name": "own", "type": "embedding", "inputs": "categorical", "dim": 3}},
      {{"type": "concat", "inputs": ["a", "b", "c", "own"]}}, {{"name": "out", "type": "linear", "units": 1}})",
                                             first, second, third));
}

/// Only `features` has the last key, and it has fewer entries than `categorical`.
lone_worker worker_of(graph model) {
  batch rows = awkward_rows();
  rows.keys[3] = {{{key_count - 1, 1}, {1, 0.5}, {0, 2}, {1, -1}, {2, 1}}, {2, 4, 5, 5}};
  return {std::move(model), mixed_sources, rows};
}

TEST(shared_table, meets_the_keys_of_all_its_readers_and_no_other_table_does) {
  lone_worker worker = worker_of(three_readers("items", "items", "items"));
  worker.step();
  ASSERT_EQ(worker.model->tables.size(), 2U);
  EXPECT_EQ(worker.model->tables[0].name, "items");
  EXPECT_EQ(readers_of(*worker.model, 0), (std::vector<std::size_t>{0, 1, 2}));
  EXPECT_EQ(worker.key_count_of(0), key_count);
  EXPECT_EQ(worker.key_count_of(1), key_count - 1);
}

TEST(shared_table, gradients_match_finite_differences) {
  lone_worker worker = worker_of(three_readers("items", "items", "items"));
  worker.step();
  const std::vector<float> sent = worker.pushed.at("items");
  expect_close(sent,
               numerical_gradient(worker.tables["items"], 0x1p-8F, [&] { return worker.step(); }),
               2e-3);
}

TEST(shared_table, adds_its_readers_gradients_from_the_last_to_the_first) {
  lone_worker together = worker_of(three_readers("items", "items", "items"));
  lone_worker apart = worker_of(three_readers("first", "second", "third"));
  EXPECT_EQ(together.step(), apart.step());
  const auto sum_of = [&](const char* one, const char* next, const char* last) {
    std::vector<float> sum = apart.pushed.at(one);
    for (std::size_t index = 0; index < sum.size(); ++index)
      sum[index] = (sum[index] + apart.pushed.at(next)[index]) + apart.pushed.at(last)[index];
    return sum;
  };
  ASSERT_NE(sum_of("third", "second", "first"), sum_of("first", "second", "third"));
  EXPECT_EQ(together.pushed.at("items"), sum_of("third", "second", "first"));
}

TEST(shared_table, refuses_another_size_of_row_and_a_second_way_to_train_it) {
  const auto refusal = [](std::string_view second) {
    return error_from([&] {
      graph_with_named_tables(fmt::format(R"(
          {{"name": "a", "type": "fm", "inputs": "features", "dim": 2}},
          {{"name": "b", "type": "fm", "inputs": "categorical", "table": "a", {}}},
          {{"type": "add", "inputs": ["a", "b"]}})",
                                          second));
    });
  };
  EXPECT_THAT(refusal(R"("dim": 3)"), testing::HasSubstr("shares the table a, whose rows have 2"));
  EXPECT_THAT(refusal(R"("dim": 2, "init_std": 1)"), testing::HasSubstr("whose init_std is 0.01;"));
  EXPECT_THAT(refusal(R"("dim": 2, "admit": {})"),
              testing::HasSubstr("'a' says how that is trained"));
}

}  // namespace
}  // namespace troupe::internal
