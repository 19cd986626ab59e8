#pragma once

#include <deque>
#include <map>

#include "learning/plan/pass_runner.hpp"
#include "tests/learning/net/test_net.hpp"

namespace troupe::internal {

/// A Worker whose fresh buffers hold NaNs, so that any element that nobody writes shows.
struct serial_worker final : round_memory {
  serial_worker(const std::shared_ptr<const graph>& model, const plan& whole, std::uint32_t rank,
                const std::vector<std::size_t>& batch_sizes)
      : layout(whole), runner(model, whole, rank, batch_sizes, 1) {}

  std::span<const float> values(std::uint32_t bucket) override { return fetched.at(bucket); }

  std::span<float> gradients(std::uint32_t bucket) override {
    return written.try_emplace(bucket, layout.buckets[bucket].count, not_a_number).first->second;
  }

  std::span<const float> slice_values(std::uint32_t bucket, std::size_t place) override {
    const range part = layout.slices[layout.buckets[bucket].slices.first + place].elements;
    return values(bucket).subspan(part.first, part.count);
  }

  std::span<float> factors(std::uint32_t bucket, std::size_t count) override {
    return written[bucket] = std::vector<float>(count, not_a_number);
  }

  std::span<std::byte> room(std::uint32_t subject, std::size_t bytes) override {
    return offered[subject] = std::vector<std::byte>(bytes, std::byte{0xFF});
  }

  std::span<const std::byte> result(std::uint32_t subject) override { return results.at(subject); }

  const plan& layout;
  pass_runner runner;
  operation_tracker progress;
  std::vector<batch> batches;
  std::map<std::uint32_t, std::vector<float>> fetched;
  std::map<std::uint32_t, std::vector<float>> written;
  std::map<std::uint32_t, std::vector<float>> pushed;
  std::map<std::uint32_t, std::vector<std::byte>> offered;
  std::map<std::uint32_t, std::vector<std::byte>> results;
  /// By subject, the exchanges with other Workers that have started.
  std::map<std::uint32_t, std::size_t> waiting;
  loss_totals totals;
};

/// Runs the operations of all Workers of a group in one thread, and trains by plain SGD.
class serial_group {
 public:
  serial_group(graph source, std::uint32_t workers, const std::string& mesh,
               const std::vector<std::size_t>& batch_sizes)
      : model(std::make_shared<graph>(std::move(source))),
        layout(make_plan(*model, {.workers = workers, .mesh = section::parse(mesh)})) {
    for (const parameter& tensor : model->parameters)
      initial_values(tensor, 1, 0, parameters.emplace_back(element_count(tensor.dimensions)));
    for (std::uint32_t rank = 0; rank < workers; ++rank)
      workers_.emplace_back(model, layout, rank, batch_sizes);
  }

  loss_totals run(const batch& rows, const pass_context& context) {
    rows_ = &rows;
    context_ = context;
    for (serial_worker& member : workers_) {
      member.fetched = member.written = member.pushed = {};
      member.offered = member.results = {};
      member.progress.begin(member.runner.operations(context.set));
    }
    while (advance()) {
    }
    loss_totals totals;
    for (serial_worker& member : workers_) {
      if (!member.progress.done())
        throw failure("a Worker waits for ever");
      totals += member.totals;
    }
    if (context.set == phase::train)
      update();
    return totals;
  }

  /// What the last pass gave, from all Workers in rank order.
  std::vector<float> predictions() {
    std::vector<float> all;
    std::vector<float> own;
    for (serial_worker& member : workers_) {
      member.runner.pass().predict(own);
      all.insert(all.end(), own.begin(), own.end());
    }
    return all;
  }

  std::vector<float> layer_squares() {
    std::vector<float> sums(2 * model->layers.size());
    for (serial_worker& member : workers_) {
      for (std::size_t index = 0; index < sums.size(); ++index)
        sums[index] += static_cast<float>(member.runner.pass().layer_squares().at(index));
    }
    return sums;
  }

  static constexpr float rate = 0.01F;
  std::shared_ptr<const graph> model;
  plan layout;
  std::vector<std::vector<float>> parameters;

 private:
  bool advance() {
    bool moved = false;
    for (serial_worker& member : workers_) {
      const operation_list& list = member.runner.operations(context_.set);
      for (const std::size_t index : member.progress.start_compute()) {
        compute(member, list[index]);
        member.progress.finish(index);
        moved = true;
      }
      for (const std::size_t index : member.progress.start_exchanges()) {
        exchange(member, list[index], index);
        moved = true;
      }
    }
    return moved;
  }

  void compute(serial_worker& member, const operation& task) {
    const auto action = static_cast<pass_action>(task.action);
    if (action == pass_action::take_batch) {
      member.batches.clear();
      for (const row_share& share : member.runner.pass().shares())
        member.batches.push_back(cut(share.of(rows_->rows)));
      member.runner.begin(member.batches, rows_->rows, context_);
    } else if (action == pass_action::loss) {
      member.totals = member.runner.pass().loss(static_cast<double>(rows_->rows));
    } else if (action != pass_action::read_next_batch) {
      member.runner.compute(task, member);
    }
  }

  batch cut(range rows) const {
    const auto part = [&](std::span<const float> all) {
      const std::size_t each = all.size() / rows_->rows;
      all = all.subspan(rows.first * each, rows.count * each);
      return std::vector<float>(all.begin(), all.end());
    };
    batch own{rows.count, {}, part(rows_->labels), part(rows_->weights), {}, rows_->label_count};
    for (const std::vector<float>& values : rows_->sources)
      own.sources.push_back(part(values));
    for (const key_rows& all : rows_->keys) {
      key_rows& keys = own.keys.emplace_back();
      for (std::size_t row = rows.first; !all.ends.empty() && row < rows.end(); ++row) {
        keys.entries.insert(keys.entries.end(), all.row(row).begin(), all.row(row).end());
        keys.ends.push_back(keys.entries.size());
      }
    }
    return own;
  }

  void exchange(serial_worker& member, const operation& task, std::size_t index) {
    if (task.kind == operation_kind::fetch) {
      std::vector<float>& values = member.fetched[task.subject];
      for (const piece& run : layout.buckets[task.subject].pieces) {
        const auto held =
            std::span(parameters[run.parameter]).subspan(run.elements.first, run.elements.count);
        values.insert(values.end(), held.begin(), held.end());
      }
      member.progress.finish(index);
    } else if (task.kind == operation_kind::push) {
      EXPECT_TRUE(member.pushed.emplace(task.subject, member.written.at(task.subject)).second);
      member.progress.finish(index);
    } else {
      member.waiting[task.subject] = index;
      meet(member, task);
    }
  }

  /// Completes an exchange, if `last` is the last to arrive at it.
  void meet(serial_worker& last, const operation& task) {
    std::vector<serial_worker*> parties;
    for (const std::uint32_t rank : task.ranks)
      parties.push_back(&workers_[rank]);
    if (task.kind != operation_kind::collective)
      parties.insert(task.kind == operation_kind::send ? parties.begin() : parties.end(), &last);
    if (!std::ranges::all_of(parties,
                             [&](auto* one) { return one->waiting.contains(task.subject); }))
      return;
    std::vector<std::byte> result = parties.front()->offered.at(task.subject);
    for (serial_worker* const other : std::span(parties).subspan(1)) {
      const std::vector<std::byte>& more = other->offered.at(task.subject);
      ASSERT_EQ(more.size(), result.size()) << task.name;
      for (std::size_t at = 0;
           task.kind == operation_kind::collective && at < more.size() / sizeof(double); ++at)
        reinterpret_cast<double*>(result.data())[at] +=
            reinterpret_cast<const double*>(more.data())[at];
    }
    for (serial_worker* const party : parties) {
      party->results[task.subject] = result;
      party->progress.finish(party->waiting.extract(task.subject).mapped());
    }
  }

  void update() {
    for (const slice& part : layout.slices) {
      for (const piece& run : part.pieces) {
        const std::optional<float> averaging = model->parameters[run.parameter].averaging;
        for (std::size_t index = 0; index < run.elements.count; ++index) {
          float sum = 0;
          for (const std::uint32_t rank : layout.buckets[part.bucket].contributors)
            sum += workers_[rank].pushed.at(part.bucket)[part.elements.first + run.offset + index];
          float& value = parameters[run.parameter][run.elements.first + index];
          value += averaging ? *averaging * (sum - value) : -rate * sum;
        }
      }
    }
  }

  std::deque<serial_worker> workers_;
  const batch* rows_ = nullptr;
  pass_context context_;
};

}  // namespace troupe::internal
