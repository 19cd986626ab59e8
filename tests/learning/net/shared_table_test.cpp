// Tables that several layers read, in whole steps of back-propagation.

#include <map>

#include "learning/algorithms/algorithm_type.hpp"
#include "learning/algorithms/worker_algorithm.hpp"
#include "tests/learning/net/sparse_rows.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// Another layer, whose table has this name.
class with_table_name final : public layer {
 public:
  with_table_name(std::unique_ptr<layer> inner, std::string name)
      : inner_(std::move(inner)), name_(std::move(name)) {}

  layer_traits traits() const override {
    layer_traits traits = inner_->traits();
    traits.table->name = name_;
    return traits;
  }

  void forward(const layer_pass& pass) override { inner_->forward(pass); }
  void backward(const layer_pass& pass) override { inner_->backward(pass); }

 private:
  std::unique_ptr<layer> inner_;
  std::string name_;
};

/// Its layers may name their `table`.
graph graph_with_named_tables(const std::string& layers) {
  std::vector<layer_type> types = layer_types();
  for (layer_type& type : types) {
    type.make = [make = type.make](section& options,
                                   std::span<const layer_input> inputs) -> std::unique_ptr<layer> {
      if (!options.has("table"))
        return make(options, inputs);
      return std::make_unique<with_table_name>(make(options, inputs), options.text("table"));
    };
  }
  const std::string text = fmt::format(R"({{"loss": "mse", "layers": [{}]}})", layers);
  return build_graph(read_model(section::parse(text, "model")), mixed_sources, types);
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
class one_batch final : public dataset {
 public:
  const std::vector<source>& sources() const override { return mixed_sources; }
  const std::vector<std::uint32_t>& block_rows() const override { return block_rows_; }
  std::uint64_t fingerprint() const override { return 0; }
  std::uint64_t resident_bytes() const override { return 0; }
  void require_labels_below(std::int64_t /*classes*/) const override {}

  void read(std::span<const row_location> /*rows*/, batch& out) const override {
    out = awkward_rows();
    out.keys[3] = {{{key_count - 1, 1}, {1, 0.5}, {0, 2}, {1, -1}, {2, 1}}, {2, 4, 5, 5}};
  }

 private:
  std::vector<std::uint32_t> block_rows_{4};
};

/// A lone Worker that is its own Server. All tables start with the same rows.
class lone_worker final : public round_buffers {
 public:
  explicit lone_worker(graph described)
      : model(std::make_shared<graph>(std::move(described))), layout_(make_plan(*model, {})) {
    spec_.train.batch_size = 4;
    job_identity ignored;
    algorithm_ = read_algorithm({}, *model, layout_, ignored).make({spec_, data_, model, layout_});
    for (const table_spec& table : model->tables)
      tables[table.name] = noise(key_count * table.dim, "rows");
  }

  /// Returns the mean loss.
  double step() {
    rooms_.clear();
    pushed.clear();
    for (const operation& task : algorithm_->operations(phase::train)) {
      if (task.kind == operation_kind::compute)
        algorithm_->compute(task, {}, *this);
      else if (task.kind == operation_kind::push_rows)
        push(task.subject);
    }
    return results_.totals.loss / 4;
  }

  std::size_t key_count_of(std::size_t table) const {
    return keys_.at(layout_.tables[table].lookup).size();
  }

  std::shared_ptr<const graph> model;
  /// By table: a row for each key, and the gradients that the last step sent.
  std::map<std::string, std::vector<float>> tables;
  std::map<std::string, std::vector<float>> pushed;

 private:
  const table_spec& spec_of(table_place place) const {
    return model->tables[layout_.lookups[place.lookup].tables[place.position]];
  }

  void push(std::uint32_t lookup) {
    for (std::size_t position = 0; position < layout_.lookups[lookup].tables.size(); ++position) {
      const table_spec& table = spec_of({lookup, position});
      const auto [sent, is_new] = pushed.try_emplace(table.name, key_count * table.dim, 0.0F);
      EXPECT_TRUE(is_new);
      for (std::size_t slot = 0; slot < keys_[lookup].size(); ++slot) {
        std::copy_n(&rooms_.at(table.name)[slot * table.dim], table.dim,
                    &sent->second[keys_[lookup][slot] * table.dim]);
      }
    }
  }

  std::span<const float> values(std::uint32_t bucket) override {
    return values_.try_emplace(bucket, noise(layout_.buckets[bucket].count, "dense")).first->second;
  }

  std::span<float> gradients(std::uint32_t bucket) override {
    return gradients_.try_emplace(bucket, layout_.buckets[bucket].count).first->second;
  }

  std::span<std::byte> room(std::uint32_t /*subject*/, std::size_t /*bytes*/) override {
    return {};
  }
  std::span<const std::byte> result(std::uint32_t /*subject*/) override { return {}; }

  void set_keys(std::uint32_t lookup, const batch_keys& keys) override {
    keys_[lookup].assign(keys.keys().begin(), keys.keys().end());
  }

  std::span<const float> rows(table_place place) override {
    const table_spec& table = spec_of(place);
    std::vector<float>& out = pulled_[table.name];
    out.clear();
    for (const std::uint64_t key : keys_[place.lookup])
      std::copy_n(&tables[table.name][key * table.dim], table.dim, std::back_inserter(out));
    return out;
  }

  std::span<float> row_gradients(table_place place) override {
    const table_spec& table = spec_of(place);
    return rooms_.try_emplace(table.name, keys_[place.lookup].size() * table.dim, not_a_number)
        .first->second;
  }

  void set_ranked(std::span<const ranked_row> /*ranked*/) override {}
  round_results& results() override { return results_; }

  job spec_;
  job_data data_{std::make_shared<one_batch>()};
  plan layout_;
  std::unique_ptr<worker_algorithm> algorithm_;
  std::map<std::uint32_t, std::vector<std::uint64_t>> keys_;
  std::map<std::uint32_t, std::vector<float>> values_;
  std::map<std::uint32_t, std::vector<float>> gradients_;
  std::map<std::string, std::vector<float>> pulled_;
  std::map<std::string, std::vector<float>> rooms_;
  round_results results_;
};

TEST(shared_table, meets_the_keys_of_all_its_readers_and_no_other_table_does) {
  lone_worker worker(three_readers("items", "items", "items"));
  worker.step();
  ASSERT_EQ(worker.model->tables.size(), 2U);
  EXPECT_EQ(worker.model->tables[0].name, "items");
  EXPECT_EQ(readers_of(*worker.model, 0), (std::vector<std::size_t>{0, 1, 2}));
  EXPECT_EQ(worker.key_count_of(0), key_count);
  EXPECT_EQ(worker.key_count_of(1), key_count - 1);
}

TEST(shared_table, gradients_match_finite_differences) {
  lone_worker worker(three_readers("items", "items", "items"));
  worker.step();
  const std::vector<float> sent = worker.pushed.at("items");
  expect_close(sent,
               numerical_gradient(worker.tables["items"], 0x1p-8F, [&] { return worker.step(); }),
               2e-3);
}

TEST(shared_table, adds_its_readers_gradients_from_the_last_to_the_first) {
  lone_worker together(three_readers("items", "items", "items"));
  lone_worker apart(three_readers("first", "second", "third"));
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
  EXPECT_THAT(refusal(R"("dim": 2, "admit": {})"), testing::HasSubstr("admit: unknown"));
}

}  // namespace
}  // namespace troupe::internal
