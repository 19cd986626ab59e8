#pragma once

#include <map>
#include <utility>

#include "learning/algorithms/algorithm_type.hpp"
#include "learning/algorithms/worker_algorithm.hpp"
#include "tests/learning/net/sparse_rows.hpp"

namespace troupe::internal {

/// Four rows, of whose features it gives only those that are asked for.
class one_batch final : public dataset {
 public:
  one_batch(std::vector<source> offered, batch all)
      : offered_(std::move(offered)), all_(std::move(all)) {}

  const std::vector<source>& sources() const override { return offered_; }
  const std::vector<std::uint32_t>& block_rows() const override { return block_rows_; }
  std::uint64_t fingerprint() const override { return 0; }
  std::uint64_t resident_bytes() const override { return 0; }
  void require_labels_below(std::int64_t /*classes*/) const override {}

  void read(std::span<const row_location> /*rows*/, batch& out) const override {
    const std::vector<std::uint32_t> wanted = out.wanted_features;
    out = all_;
    out.wanted_features = wanted;
    for (std::uint32_t index = 0; index < offered_.size(); ++index) {
      if (offered_[index].is_feature && !std::ranges::binary_search(wanted, index)) {
        out.sources[index].clear();
        out.keys[index] = {};
      }
    }
  }

 private:
  std::vector<source> offered_;
  batch all_;
  std::vector<std::uint32_t> block_rows_{4};
};

/// A lone Worker that is its own Server. All tables start with the same rows.
class lone_worker final : public round_buffers {
 public:
  lone_worker(graph described, std::vector<source> offered, const batch& all)
      : model(std::make_shared<graph>(std::move(described))),
        data_{std::make_shared<one_batch>(std::move(offered), all)},
        layout_(make_plan(*model, {})) {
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

  const plan& layout() const { return layout_; }

  std::shared_ptr<const graph> model;
  /// By table: a row for each key, and the gradients that the last step sent, if any.
  std::map<std::string, std::vector<float>> tables;
  std::map<std::string, std::vector<float>> pushed;

 private:
  const table_spec& spec_of(table_place place) const {
    return model->tables[layout_.lookups[place.lookup].tables[place.position]];
  }

  void push(std::uint32_t lookup) {
    for (std::size_t position = 0; position < layout_.lookups[lookup].tables.size(); ++position) {
      const table_spec& table = spec_of({lookup, position});
      if (!rooms_.contains(table.name))
        continue;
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

  std::span<const float> slice_values(std::uint32_t /*bucket*/, std::size_t /*place*/) override {
    return {};
  }
  std::span<float> factors(std::uint32_t /*bucket*/, std::size_t /*count*/) override { return {}; }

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
  job_data data_;
  plan layout_;
  std::unique_ptr<worker_algorithm> algorithm_;
  std::map<std::uint32_t, std::vector<std::uint64_t>> keys_;
  std::map<std::uint32_t, std::vector<float>> values_;
  std::map<std::uint32_t, std::vector<float>> gradients_;
  std::map<std::string, std::vector<float>> pulled_;
  std::map<std::string, std::vector<float>> rooms_;
  round_results results_;
};

}  // namespace troupe::internal
