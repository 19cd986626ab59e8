#pragma once

// Models whose results can be worked out on paper.

#include "learning/data/dataset.hpp"
#include "tests/support/model_files.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {

/// Its job read 18 images of 16 × 16 bytes.
inline const std::filesystem::path format_1_fixture =
    TROUPE_SOURCE_DIR "/tests/cluster/fixtures/format-1";

/// What training on `text` would save. `keys` are those of the `data` section, but for `train`.
inline std::shared_ptr<const preprocessor> preprocessing_of(const std::string& text,
                                                            const std::string& keys,
                                                            label_kind labels) {
  const scratch_folder folder;
  folder.write("rows", text);
  return open_data(section::parse(R"({"train": "rows", )" + keys + "}", "data", folder.path()),
                   {.labels = labels})
      .preprocessing;
}

/// Reads the columns `x`, `city` and `shop`, with `y` as its label. Its last output is
/// 2x + 1 for Oslo + 4 for shop A, and any others are 0. It knows no other city or shop.
inline test_model shop_model(const std::string& loss) {
  const bool numbers = loss == "mse";
  const std::size_t units = loss == "cross_entropy" ? 2 : 1;
  const auto preprocessing = preprocessing_of(
      numbers ? "x,city,shop,y\n1,Oslo,A,0\n2,Rome,B,1\n"
              : "x,city,shop,y\n1,Oslo,A,no\n2,Rome,B,\"yes, twice\"\n",
      R"("format": "csv", "label": "y", "numeric": ["x"], "categorical": ["city", "shop"])" +
          std::string(numbers ? "" : R"(, "label_values": {"no": 0, "yes, twice": 1})"),
      numbers ? label_kind::number : (units == 1 ? label_kind::binary : label_kind::classes));
  const std::vector<std::pair<std::string_view, std::string_view>> cells{
      {"x", "0"}, {"city", "Oslo"}, {"shop", "A"}};
  batch known;
  known.clear(2);
  preprocessing->append({.cells = cells}, known);
  const auto& entries = known.keys[known.keys[0].entries.empty() ? 1 : 0].entries;

  test_model made(fmt::format(R"(
      {{"name": "wide", "type": "sparse_linear", "inputs": "categorical", "units": {0}, "bias": false}},
      {{"name": "fc", "type": "linear", "inputs": "numeric", "units": {0}, "bias": false}},
      {{"type": "add", "inputs": ["wide", "fc"]}})",
                              units),
                  loss, preprocessing->to_json());
  const auto ending_in = [&](float last) {
    return units == 1 ? std::vector{last} : std::vector{0.0F, last};
  };
  made.set("fc.weight", fmt::format("[{}, 1]", units), ending_in(2));
  made.set_table("wide", units, {{entries[0].key, ending_in(1)}, {entries[1].key, ending_in(4)}});
  return made;
}

/// For `libsvm` or `libffm` with 2 fields. It predicts Σ index × value over the odd indices below
/// 200, and knows no others. A second table has no rows at all.
inline test_model odd_index_model(const std::string& format) {
  const auto preprocessing =
      preprocessing_of(format == "libsvm" ? "1 1:1\n" : "1 0:1:1 1:3:1\n",
                       fmt::format(R"("format": "{}")", format), label_kind::number);
  test_model made(R"({"name": "wide", "type": "sparse_linear", "units": 1, "bias": false},
                     {"name": "pairs", "type": "fm", "inputs": "features", "dim": 2},
                     {"type": "add", "inputs": ["wide", "pairs"]})",
                  "mse", preprocessing->to_json());
  std::map<std::uint64_t, std::vector<float>> rows;
  for (std::uint64_t index = 1; index < 200; index += 2)
    rows[index] = {static_cast<float>(index)};
  made.set_table("wide", 1, rows);
  made.set_table("pairs", 2, {});
  return made;
}

}  // namespace troupe::internal
