#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "learning/data/features/feature.hpp"
#include "learning/data/features/quantile_sketch.hpp"
#include "learning/data/key_hash.hpp"

namespace troupe::internal {
namespace {

constexpr std::int64_t most_buckets = 10'000;

namespace bucket_keys {
constexpr number_option boundary{"", "", {}};
constexpr list_option boundaries{"boundaries",
                                 "Ascending numbers, at each of which the next bucket begins.",
                                 boundary,
                                 optional_key,
                                 {.or_single = true, .length = {1, most_buckets - 1}}};
constexpr integer_option quantiles{
    "quantiles",
    "In place of boundaries: into how many equal shares the training rows are cut.",
    {2, most_buckets},
    optional_key};
}  // namespace bucket_keys

class bucket_feature final : public feature {
 public:
  bucket_feature(feature_origin origin, section& options)
      : feature(std::move(origin)),
        quantiles_(static_cast<std::uint32_t>(bucket_keys::quantiles.find(options).value_or(0))) {
    read_column(options, true);
    read_table_options(options);
    if (!is_saved() && options.has(bucket_keys::boundaries) == (quantiles_ != 0))
      throw options.refuse({}, R"(a bucket needs either "boundaries" or "quantiles")");
    for (section& item : options.items(bucket_keys::boundaries)) {
      const double boundary = item.number({}, {});
      if (!boundaries_.empty() && boundary <= boundaries_.back())
        throw item.refuse({}, "is not above the boundary before it; they must ascend");
      boundaries_.push_back(boundary == 0 ? 0 : boundary);
    }
    if ((quantiles_ == 0 && boundaries_.empty()) || std::ssize(boundaries_) >= most_buckets) {
      throw options.refuse(bucket_keys::boundaries,
                           fmt::format("expected a list of 1 to {} numbers", most_buckets - 1));
    }
  }

  feature_kind kind() const override { return feature_kind::field; }

  void extract(extraction& rows) const override {
    rows.fill_number(first_column(rows), place().word);
  }

  /// A column that was blank in an earlier run has no boundaries yet.
  bool learns() const override { return boundaries_.empty(); }

  void observe(row_words words) override {
    if (!is_missing(words))
      seen_.add(std::bit_cast<double>(words[place().word]));
  }

  void fit() override {
    boundaries_ = seen_.cuts(quantiles_);
    seen_ = quantile_sketch();
  }

  void inherit(const feature& earlier) override {
    boundaries_ = static_cast<const bucket_feature&>(earlier).boundaries_;
  }

  void add_keys(row_words words, std::uint32_t field, std::vector<key_entry>& out) const override {
    const auto value = std::bit_cast<double>(words[place().word]);
    // A quantile ends its bucket, so that the zeros of a column that has mostly those stand alone.
    const auto above = quantiles_ != 0 ? std::ranges::lower_bound(boundaries_, value)
                                       : std::ranges::upper_bound(boundaries_, value);
    const fmt::format_int number(above - boundaries_.begin());
    out.push_back(
        {hash_key({number.data(), std::isnan(value) ? 0 : number.size()}, place().seed), 1, field});
  }

  std::string meaning() const override {
    return fmt::format("{} {}", quantiles_ != 0 ? "buckets up to" : "buckets from",
                       fmt::join(boundaries_, " "));
  }

  std::string describe() const override {
    constexpr std::size_t most_shown = 12;
    return fmt::format(
        "{} buckets, cut at {:.6g}{}", boundaries_.size() + 1,
        fmt::join(std::span{boundaries_}.first(std::min(boundaries_.size(), most_shown)), " "),
        boundaries_.size() > most_shown ? " ..." : "");
  }

 private:
  std::string boundaries_json() const {
    return fmt::format(R"(,"boundaries":[{}])", fmt::join(boundaries_, ","));
  }

  std::string options_json() const override {
    return quantiles_ != 0 ? fmt::format(R"(,"quantiles":{})", quantiles_) : boundaries_json();
  }

  std::string other_json() const override { return quantiles_ != 0 ? boundaries_json() : ""; }

  /// 0 if the job gives the boundaries.
  std::uint32_t quantiles_;
  std::vector<double> boundaries_;
  quantile_sketch seen_;
};

}  // namespace

feature_type bucket_feature_type() {
  return {
      .name = "bucket",
      .description = "One key for the range that a number lies in, and another if it is missing.",
      .options = {feature_column_option, bucket_keys::boundaries, bucket_keys::quantiles,
                  feature_table_options},
      .make = make_feature<bucket_feature>};
}

}  // namespace troupe::internal
