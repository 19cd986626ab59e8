// The `libsvm` and `libffm` formats: a label and numbered features on each line, which give the
// source `features`.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "config/names.hpp"
#include "learning/data/formats.hpp"
#include "learning/data/libsvm/feature_parser.hpp"

namespace troupe::internal {
namespace {

class feature_format final : public text_format {
 public:
  feature_format(bool has_fields, section& options, label_kind kind)
      : text_format(label_map(options, kind)), has_fields_(has_fields) {
    read_dialect(options);
  }

  feature_format(bool has_fields, section saved)
      : text_format(label_map(saved.child("labels"))), has_fields_(has_fields) {
    saved.require("format");
    saved.require("zero_based");
    if (has_fields_)
      fields_ = saved.integer("fields", {1, most_fields});
    read_dialect(saved);
    saved.finish();
    offer_source();
  }

  std::string_view name() const override { return has_fields_ ? "libffm" : "libsvm"; }
  bool has_one_sort_of_label() const override { return true; }
  std::vector<std::string> columns() const override { return {}; }

  void meet(text_file& /*file*/) override {
    const auto* const before = static_cast<const feature_format*>(earlier());
    if (before == nullptr)
      return;
    fields_ = before->fields_;
    zero_based_ = zero_based_.value_or(*before->zero_based_);
  }

  std::unique_ptr<row_parser> detect(text_file& /*file*/, reading_purpose purpose) const override {
    feature_limits limits{.least_index = zero_based_ == false && !base_is_given_ ? 1U : 0U};
    if (has_fields_)
      limits.fields = fields_.value_or(most_fields);
    return make_feature_parser(limits, comment(), purpose);
  }

  void observe(const parsed_row& row, bool /*trains*/) override {
    for (const key_entry& entry : row.features) {
      seen_.least_index = std::min(seen_.least_index, entry.key);
      seen_.greatest_index = std::max(seen_.greatest_index, entry.key);
      seen_.fields = std::max(seen_.fields, entry.field + 1);
    }
  }

  void forget_rows() override { seen_ = {}; }

  void settle() override {
    if (seen_.fields == 0)
      throw bad_input("data.train: no row has a feature; check the files and data.format");
    zero_based_ = zero_based_.value_or(seen_.least_index == 0);
    if (has_fields_)
      fields_ = fields_.value_or(seen_.fields);
    offer_source();
  }

  void append(const raw_row& row, batch& out) const override {
    if (!row.cells.empty() || !row.image.empty())
      throw bad_input("this model was trained on {} data, so a row needs features and nothing else",
                      name());
    for (const key_entry& entry : row.features) {
      if (!std::isfinite(entry.value) && !std::isnan(entry.value))
        throw bad_input("feature {}: its value is infinite; correct it", entry.key);
      if (entry.field >= fields_.value_or(1))
        throw bad_input("feature {}: {}", entry.key,
                        why_no_field(entry.field, fields_.value_or(1)));
    }
    thread_local parsed_row parsed;
    parsed.features.assign(row.features.begin(), row.features.end());
    std::erase_if(parsed.features, [](const key_entry& entry) { return std::isnan(entry.value); });
    add_row(parsed, 0, out);
  }

  data_listing describe() const override {
    return {"Features",
            {{"indices in training", "keys", "fields"},
             {fmt::format("{} to {}", seen_.least_index, seen_.greatest_index),
              *zero_based_ ? "index + 1 (zero-based)" : "index (one-based)",
              fields_ ? std::to_string(*fields_) : "-"}}};
  }

  std::vector<std::string> show(const parsed_row* row) const override {
    if (row == nullptr)
      return {"label", "features"};
    constexpr std::size_t most_shown = 20;
    std::vector<std::string> words;
    for (const key_entry& entry :
         std::span{row->features}.first(std::min(row->features.size(), most_shown))) {
      words.push_back(fmt::format("{}{}:{}", has_fields_ ? fmt::format("{}:", entry.field) : "",
                                  entry.key, entry.value));
    }
    return {excerpt(label(row->label_text, row->label_number).spelling()),
            fmt::format("{}{}", fmt::join(words, " "),
                        row->features.size() > most_shown ? " ..." : "")};
  }

 private:
  /// What the training rows hold.
  struct extent {
    std::uint64_t least_index = UINT64_MAX;
    std::uint64_t greatest_index = 0;
    std::uint32_t fields = 0;
  };

  void offer_source() {
    set_sources({{"features", fields_ ? shape{*fields_} : shape{}, source_kind::keys}});
  }

  std::unique_ptr<text_format> clone() const override {
    return std::make_unique<feature_format>(*this);
  }

  void read_dialect(section& options) override {
    text_format::read_dialect(options);
    base_is_given_ = options.has("zero_based");
    if (base_is_given_)
      zero_based_ = options.boolean("zero_based");
  }

  std::string schema_json() const override {
    return fmt::format(",\"zero_based\":{}{}", *zero_based_,
                       fields_ ? fmt::format(",\"fields\":{}", *fields_) : "");
  }

  void add_sources(const parsed_row& row, batch& out) const override {
    key_rows& keys = out.keys.front();
    const std::size_t first = keys.entries.size();
    for (const key_entry& entry : row.features) {
      if (entry.value != 0)
        keys.entries.push_back({entry.key + (*zero_based_ ? 1 : 0), entry.value, entry.field});
    }
    const auto added = std::span{keys.entries}.subspan(first);
    const auto order = [](const key_entry& each) {
      return std::tie(each.field, each.key, each.value);
    };
    if (!std::ranges::is_sorted(added, {}, order))
      std::ranges::sort(added, {}, order);
    keys.ends.push_back(keys.entries.size());
  }

  bool has_fields_;
  /// These are empty until they are known.
  std::optional<std::uint32_t> fields_;
  std::optional<bool> zero_based_;
  /// Whether `zero_based_` was said of the files that are read now.
  bool base_is_given_ = false;
  extent seen_;
};

job_data open_features(bool has_fields, section& options, const data_request& request) {
  return scan_text(std::make_shared<feature_format>(has_fields, options, request.labels), options,
                   request);
}

std::shared_ptr<const preprocessor> load_features(bool has_fields, std::string_view json) {
  return std::make_shared<feature_format>(has_fields,
                                          section::parse(json, std::string(preprocessing_key)));
}

}  // namespace

job_data open_libsvm(section& options, const data_request& request) {
  return open_features(false, options, request);
}

std::shared_ptr<const preprocessor> load_libsvm(std::string_view json) {
  return load_features(false, json);
}

job_data open_libffm(section& options, const data_request& request) {
  return open_features(true, options, request);
}

std::shared_ptr<const preprocessor> load_libffm(std::string_view json) {
  return load_features(true, json);
}

}  // namespace troupe::internal
