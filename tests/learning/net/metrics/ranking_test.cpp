#include "learning/net/metrics/ranking.hpp"

#include <gtest/gtest.h>

#include <array>

#include "learning/base/random.hpp"

namespace troupe::internal {
namespace {

std::optional<double> auc_of(std::span<const ranked_row> rows, std::size_t piece) {
  row_ranking ranking;
  for (std::size_t first = 0; first < rows.size(); first += piece)
    ranking.add(rows.subspan(first, std::min(piece, rows.size() - first)));
  const std::vector<ranked_metric> metrics = ranking.metrics();
  const auto found = std::ranges::find(metrics, "auc", &ranked_metric::name);
  return found == metrics.end() ? std::nullopt : std::optional{found->value};
}

TEST(auc, is_the_weighted_share_of_pairs_in_the_right_order) {
  const random_stream random(1, "auc");
  std::vector<ranked_row> rows;
  // Neighbouring floats, with many ties.
  for (std::uint64_t row = 0; row < 300; ++row) {
    rows.push_back({0.5F + static_cast<float>(random.below(row, 40)) * 0x1p-24F,
                    static_cast<float>(random.below(row + 300, 3)) / 2, random.uniform(row + 600)});
  }
  double right = 0;
  double all = 0;
  for (const ranked_row& one : rows) {
    for (const ranked_row& zero : rows) {
      const double weight = 1.0 * one.weight * one.label * zero.weight * (1 - zero.label);
      all += weight;
      if (one.prediction >= zero.prediction)
        right += one.prediction == zero.prediction ? weight / 2 : weight;
    }
  }
  EXPECT_NEAR(auc_of(rows, 7).value(), right / all, 1e-12);
  EXPECT_EQ(auc_of(std::vector<ranked_row>{{0.1F, 1, 1}, {0.2F, 1, 1}}, 1), std::nullopt);
  EXPECT_EQ(auc_of({}, 1), std::nullopt);
}

TEST(auc, drops_one_bit_only_once_its_bins_are_full) {
  // Each positive row is one float above a negative one, so dropping a bit makes them tie.
  std::vector<ranked_row> rows;
  for (std::size_t row = 0; row < row_ranking::most_bins; ++row)
    rows.push_back({0.5F + static_cast<float>(row) * 0x1p-24F, static_cast<float>(row % 2), 1});
  constexpr double pairs = row_ranking::most_bins / 2.0;
  EXPECT_EQ(auc_of(rows, rows.size()), 0.5 + 0.5 / pairs);
  rows.push_back({0.75, 1, 1});
  EXPECT_EQ(auc_of(rows, 1000), (pairs / 2 + 1) / (pairs + 1));
}

TEST(auc, keeps_ties_between_rows_that_were_sorted_apart) {
  // More rows than wait at once. The classes have the same probabilities, but for one row.
  std::vector<ranked_row> rows;
  for (const float label : {0.0F, 1.0F}) {
    for (std::size_t row = 0; row < 70'000; ++row)
      rows.push_back({static_cast<float>(row % 1000) / 1000 - 0.25F, label, 1});
  }
  rows.push_back({1, 1, 70'000});
  EXPECT_EQ(auc_of(rows, 999), 0.75);
}

TEST(calibration, has_bins_of_equal_weight_and_keeps_ties_together) {
  row_ranking ranking;
  for (int row = 0; row < 20; ++row) {
    const std::array rows{ranked_row{static_cast<float>(row) / 32, row >= 11 ? 1.0F : 0.0F, 2},
                          ranked_row{0.25, row < 5 ? 1.0F : 0.0F, row < 5 ? 3.0F : 1.0F, 1}};
    ranking.add(rows);
  }
  const std::vector<calibration_bin> bins = ranking.calibration();
  ASSERT_EQ(bins.size(), 11U);
  const auto figures = [](const calibration_bin& bin) {
    return std::array{1.0 * bin.head, bin.mean_prediction, bin.mean_label, bin.share};
  };
  EXPECT_EQ(figures(bins[0]), (std::array{0.0, 0.5 / 32, 0.0, 0.1}));
  EXPECT_EQ(figures(bins[5]), (std::array{0.0, 10.5 / 32, 0.5, 0.1}));
  EXPECT_EQ(figures(bins[10]), (std::array{1.0, 0.25, 0.5, 1.0}));
}

}  // namespace
}  // namespace troupe::internal
