#include "learning/retrieval/item_index.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "config/error.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"

namespace troupe::internal {
namespace {

// A block's scores for that many queries fit the processor's second cache.
constexpr std::size_t items_in_block = 512;
constexpr std::size_t most_queries_at_once = 256;
constexpr std::size_t most_results_at_once = std::size_t{1} << 18U;

bool ranks_before(const scored_item& one, const scored_item& other) {
  return one.score > other.score || (one.score == other.score && one.number < other.number);
}

/// `best` is a heap with the worst on top. Items come in order, so one that only ties with that is
/// worse still.
template <class IsLeftOut>
void keep_best(std::span<const float> scores, std::size_t first_item, std::size_t count,
               IsLeftOut is_left_out, std::vector<scored_item>& best) {
  const auto to_beat = [&] {
    return best.size() < count ? -std::numeric_limits<float>::infinity() : best.front().score;
  };
  float least = to_beat();
  for (std::size_t index = 0; index < scores.size(); ++index) {
    const auto number = static_cast<std::uint32_t>(first_item + index);
    if (scores[index] <= least || is_left_out(number))
      continue;
    if (best.size() == count) {
      std::ranges::pop_heap(best, ranks_before);
      best.pop_back();
    }
    // Adding 0 turns a score of -0 into 0.
    best.push_back({number, scores[index] + 0.0F});
    std::ranges::push_heap(best, ranks_before);
    least = to_beat();
  }
}

}  // namespace

bool item_index::add(std::uint64_t key, std::string id, std::span<const float> vector) {
  if (size() == UINT32_MAX)
    throw bad_input("there are more than the limit of {} items", UINT32_MAX);
  if (!numbers_.try_emplace(key, static_cast<std::uint32_t>(size())).second)
    return false;
  if (size() % items_in_block == 0)
    blocks_.emplace_back().reserve(items_in_block * width_);
  blocks_.back().insert(blocks_.back().end(), vector.begin(), vector.end());
  ids_.push_back(std::move(id));
  return true;
}

std::optional<std::uint32_t> item_index::find(std::uint64_t key) const {
  const auto found = numbers_.find(key);
  return found == numbers_.end() ? std::nullopt : std::optional{found->second};
}

std::size_t item_index::queries_at_once(std::size_t count) const {
  return std::clamp<std::size_t>(most_results_at_once / (std::min(count, size()) + 1), 1,
                                 most_queries_at_once);
}

std::vector<std::vector<scored_item>> item_index::search(std::span<const float> queries,
                                                         std::size_t count,
                                                         const item_filter& leaves_out) const {
  std::vector<std::vector<scored_item>> results(queries.size() / width_);
  if (results.empty() || count == 0)
    return results;
  std::vector<float> scores;
  for (std::size_t block = 0; block < blocks_.size(); ++block) {
    const matrix items{blocks_[block].data(), blocks_[block].size() / width_, width_};
    scores.resize(results.size() * items.rows);
    multiply({queries.data(), results.size(), width_}, items.transposed(), scores);
    if (!all_finite(scores)) {
      throw bad_input(
          "a score is not finite; look among the queries and items for a number that is far beyond "
          "those of the training data");
    }
    for (std::size_t query = 0; query < results.size(); ++query) {
      keep_best(
          std::span(scores).subspan(query * items.rows, items.rows), block * items_in_block, count,
          [&](std::uint32_t item) { return leaves_out && leaves_out(query, item); },
          results[query]);
    }
  }
  for (std::vector<scored_item>& best : results)
    std::ranges::sort_heap(best, ranks_before);
  return results;
}

}  // namespace troupe::internal
