#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "learning/base/shape.hpp"

namespace troupe::internal {

enum class source_kind : std::uint8_t {
  values,  ///< Each row is a tensor of floats.
  keys,    ///< Each row is a list of keys, which only a layer with a table can read.
};

/// What one feature gives to a source.
struct source_part {
  /// The feature's name, as the job spells it.
  std::string feature;
  /// How many fields it has in a source of keys, or else how many values.
  std::uint32_t size = 1;
  /// The feature whose keys and table rows it shares. Empty if they are its own.
  std::string keys_of;
  /// The values in its table rows. With 0, the layer says.
  std::uint32_t dim = 0;
  /// Whether training leaves its table rows as they are.
  bool is_frozen = false;

  bool operator==(const source_part&) const = default;
};

/// A named input that a data set offers to layers.
struct source {
  std::string name;
  /// The shape of one row, such as [1, 28, 28] for `image`. For keys it is [fields], or empty if
  /// they are not grouped into fields.
  shape row_shape;
  source_kind kind = source_kind::values;
  /// The features that make up a row, in order. Empty for data that has no columns.
  std::vector<source_part> parts;
  /// Whether it is one feature under its own name. Such sources come after all others. A model need
  /// not read them, and a layer may take the name for itself.
  bool is_feature = false;

  /// The feature that a field or a value belongs to, or null.
  const source_part* part_at(std::size_t place) const {
    for (const source_part& part : parts) {
      if (place < part.size)
        return &part;
      place -= part.size;
    }
    return nullptr;
  }

  bool operator==(const source&) const = default;
};

/// One occurrence of a key in a row.
struct key_entry {
  std::uint64_t key = 0;
  /// What its table row is multiplied by.
  float value = 1;
  /// Below the source's count of fields, or 0 if it has none.
  std::uint32_t field = 0;

  bool operator==(const key_entry&) const = default;
};

/// Rows of keys. A row may hold any number of them, also in one field, or none.
struct key_rows {
  std::vector<key_entry> entries;
  /// For each row, where its entries end.
  std::vector<std::size_t> ends;

  std::size_t first_of(std::size_t row) const { return row == 0 ? 0 : ends[row - 1]; }

  std::span<const key_entry> row(std::size_t number) const {
    return std::span{entries}.subspan(first_of(number), ends[number] - first_of(number));
  }

  bool operator==(const key_rows&) const = default;
};

/// One worker's rows of one batch. It may hold none.
struct batch {
  std::size_t rows = 0;
  /// For each source of the data set, `rows` rows in row-major order. Empty for a source of keys.
  std::vector<std::vector<float>> sources;
  /// Class numbers or targets: [rows, label_count] in row-major order. Of several labels, one that
  /// a row lacks is NaN.
  std::vector<float> labels;
  /// For each row, its weight in the loss and the metrics. A row of weight 0 has no keys.
  std::vector<float> weights;
  /// Numbered as `sources` is, and filled for the sources of keys.
  std::vector<key_rows> keys;
  /// How many labels a row has. Each head of a model predicts one of them.
  std::size_t label_count = 1;
  /// For each row, the key of its `data.group`, or 0 if that is missing. Empty if the job has none.
  std::vector<std::uint64_t> groups;
  /// Set by whoever asks for rows: the sources with `is_feature` that are to be filled, ascending.
  /// The other such sources stay empty, and all the rest are always filled.
  std::vector<std::uint32_t> wanted_features;

  /// Empties it, and keeps its memory and `wanted_features`.
  void clear(std::size_t source_count) {
    rows = 0;
    sources.resize(source_count);
    keys.resize(source_count);
    for (std::size_t index = 0; index < source_count; ++index) {
      sources[index].clear();
      keys[index].entries.clear();
      keys[index].ends.clear();
    }
    labels.clear();
    label_count = 1;
    weights.clear();
    groups.clear();
  }
};

/// What the loss takes a label to be.
enum class label_kind : std::uint8_t {
  classes,  ///< A class number, from 0.
  binary,   ///< 0 or 1, or whatever between them `data.label_values` gives.
  number,   ///< Any finite number.
  none,     ///< The loss needs no labels, so none are read, and each is 0.
  /// Only in a request: whichever of the first three the training rows suggest.
  inferred,
};

/// One of the labels that a data set gives its rows.
struct task_label {
  /// Its column, as `data.label` names it. A model with only one label need not remember it.
  std::string name;
  label_kind kind = label_kind::classes;
  /// The text of each class number. Empty if it is taken as the number that it is.
  std::vector<std::string> classes;
  /// Whether the data chose `kind`.
  bool is_inferred = false;
};

}  // namespace troupe::internal
