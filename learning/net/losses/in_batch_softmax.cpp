// The loss of a two-tower model. Each row's query has to pick its own item from those of the whole
// batch. Frequent items are there more often, so each logit is lowered by the log of its item's
// count, as in Yi et al., "Sampling-Bias-Corrected Neural Modeling", 2019.

#include "learning/net/losses/in_batch_softmax.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <vector>

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/kernels/candidate_softmax.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/net/losses/item_counts.hpp"
#include "learning/tables/distinct_keys.hpp"

namespace troupe::internal {
namespace {

constexpr text_option item_id_option{"item_id", "The feature that tells one item from another."};

/// Queries are taken so many at a time that their logits stay in the processor's cache.
constexpr std::size_t logits_at_once = std::size_t{1} << 17U;
constexpr std::size_t least_queries_at_once = 32;

/// The batch's items as candidates. It keeps its memory from one batch to the next.
class batch_candidates {
 public:
  /// Without counts, each distinct item is a candidate once, and nothing is corrected.
  softmax_candidates take(const item_pass& items, key_field id) {
    const batch& rows = items.rows;
    numbering_.reset(rows.rows);
    numbers_.assign(rows.rows, 0);
    offsets_.assign(rows.rows, -std::numeric_limits<float>::infinity());
    for (std::size_t row = 0; row < rows.rows; ++row) {
      if (rows.weights[row] == 0)
        continue;
      const std::uint64_t item = item_of_row(rows, id, row);
      const std::size_t known = numbering_.keys().size();
      numbers_[row] = numbering_.number_of(item);
      if (items.counts != nullptr)
        offsets_[row] = -std::log(static_cast<float>(items.counts->of(item)));
      else if (numbers_[row] == known)
        offsets_[row] = 0;
    }
    return {offsets_, numbers_};
  }

 private:
  key_numbering numbering_;
  std::vector<std::uint32_t> numbers_;
  std::vector<float> offsets_;
};

/// A row of its output is the query's vector and then the item's. The items' gradient goes to the
/// whole batch's vectors, so that half of the row gets none.
class in_batch_softmax final : public loss_function {
 public:
  in_batch_softmax(std::size_t dim, key_field id, double temperature)
      : loss_function({.form = loss_form::log_loss, .has_labels = false}),
        dim_(dim),
        id_(id),
        scale_(static_cast<float>(1 / temperature)) {}

  std::optional<key_field> item_id() const override { return id_; }

  double score(const loss_pass& pass) const override {
    const item_pass& items = *pass.items;
    set_zero(pass.gradient);
    set_zero(items.gradient);
    if (pass.rows.rows == 0)
      return 0;
    thread_local batch_candidates own;
    const softmax_candidates candidates = own.take(items, id_);
    const std::size_t most = std::max(logits_at_once / items.rows.rows, least_queries_at_once);
    double sum = 0;
    for (std::size_t first = 0; first < pass.rows.rows; first += most)
      sum += score_queries(pass, candidates, {first, std::min(most, pass.rows.rows - first)});
    return sum;
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    for (std::size_t row = 0; row < out.size(); ++row) {
      const float* const query = &output[2 * row * dim_];
      out[row] = static_cast<float>(std::inner_product(query, query + dim_, query + dim_, 0.0));
    }
  }

 private:
  double score_queries(const loss_pass& pass, const softmax_candidates& candidates,
                       range rows) const {
    thread_local buffer<float> query_room;
    thread_local buffer<float> product_room;
    const item_pass& items = *pass.items;
    const std::span<float> queries = query_room.room_for(rows.count * dim_);
    const std::span<float> products = product_room.room_for(rows.count * items.rows.rows);
    const matrix query_matrix{queries.data(), rows.count, dim_};
    const matrix item_matrix{items.vectors.data(), items.rows.rows, dim_};
    const matrix product_gradient{products.data(), rows.count, items.rows.rows};

    for (std::size_t row = 0; row < rows.count; ++row)
      std::copy_n(&pass.output[2 * (rows.first + row) * dim_], dim_, &queries[row * dim_]);
    multiply(query_matrix, item_matrix.transposed(), products);
    const double sum = choose_items(pass, candidates, rows, products);
    if (!items.wants_gradients)
      return sum;
    if (!items.gradient.empty()) {
      multiply(product_gradient.transposed(), query_matrix, items.gradient,
               {.mode = product_mode::accumulate});
    }
    multiply(product_gradient, item_matrix, queries);
    for (std::size_t row = 0; row < rows.count; ++row)
      std::copy_n(&queries[row * dim_], dim_, &pass.gradient[2 * (rows.first + row) * dim_]);
    return sum;
  }

  /// Returns the weighted sum of the losses, and turns `products` into their gradient.
  double choose_items(const loss_pass& pass, const softmax_candidates& candidates, range rows,
                      std::span<float> products) const {
    thread_local buffer<double> loss_room;
    const std::span<double> losses = loss_room.room_for(rows.count);
    const item_pass& items = *pass.items;
    const auto work = [&](range part) {
      for (std::size_t row = part.first; row < part.end(); ++row) {
        const std::span<float> own = products.subspan(row * items.rows.rows, items.rows.rows);
        const double weight = pass.weights[rows.first + row];
        losses[row] = 0;
        if (weight == 0) {
          std::ranges::fill(own, 0.0F);
          continue;
        }
        const std::size_t place = items.first_row + rows.first + row;
        const softmax_query query{place, items.counts != nullptr ? candidates.offsets[place] : 0,
                                  scale_, static_cast<float>(share_of_batch(weight, pass.divisor))};
        losses[row] = weight * candidate_softmax(candidates, query, own);
      }
    };
    share_among_threads(rows.count, std::cref(work));
    return std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  std::size_t dim_;
  key_field id_;
  float scale_;
};

key_field read_item_id(section& model, std::span<const source> sources) {
  const std::string name = item_id_option.read(model);
  std::vector<std::string_view> names;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    const std::vector<source_part>& parts = sources[index].parts;
    for (std::uint32_t field = 0; sources[index].kind == source_kind::keys && field < parts.size();
         ++field) {
      if (fold_name(parts[field].feature) == fold_name(name))
        return {index, field};
      names.emplace_back(parts[field].feature);
    }
  }
  throw model.refuse(
      item_id_option,
      fmt::format("\"{}\" is no feature of the source categorical; {}", excerpt(name),
                  names.empty() ? "add the item's column as a feature of type id"
                                : suggest_name(name, names)));
}

std::unique_ptr<loss_function> make_in_batch_softmax(section& model, const layer_input& output,
                                                     std::span<const source> sources) {
  const key_field id = read_item_id(model, sources);
  return std::make_unique<in_batch_softmax>(element_count(output.row_shape) / 2, id,
                                            temperature_option.read(model));
}

}  // namespace

loss_type in_batch_softmax_loss() {
  return {.name = "in_batch_softmax",
          .description = "The last layer is a concat of a query's vector and its item's.",
          .options = {item_id_option, temperature_option},
          .labels = [](section& /*model*/) { return label_kind::none; },
          .make = make_in_batch_softmax};
}

}  // namespace troupe::internal
