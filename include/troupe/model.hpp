#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <troupe/error.hpp>
#include <utility>
#include <vector>

namespace troupe {

/// A trained model, which scores rows as `troupe predict` does.
///
/// Any number of threads may use one at once, and copies share everything. A call computes on the
/// calling thread alone, and leaves its OpenMP and floating-point settings as they were. A bad file
/// or row throws `troupe::error`, after which the model is as usable as before.
class model {
 public:
  /// A column's name, and its text as a CSV file would hold it once unquoted. A list is
  /// such as `a|b`, with its feature's separator, or `["a", "b"]`.
  using cell = std::pair<std::string_view, std::string_view>;

  /// LIBSVM's `index:value`, or libffm's `field:index:value`.
  struct feature {
    std::uint64_t index = 0;
    float value = 1;
    std::uint32_t field = 0;
  };

  /// Fill the one member that suits the data that the model was trained on. A row owns nothing.
  struct row {
    /// One for each of `columns()`, in any order. Other columns are ignored.
    std::span<const cell> cells = {};
    /// In any order.
    std::span<const feature> features = {};
    /// As an IDX file holds one image.
    std::span<const std::uint8_t> image = {};
  };

  /// Opens a `model.safetensors`, or that of a run's folder. Its tables are mapped and not read, so
  /// replace the file by renaming another over it, and never write into it.
  static model load(const std::filesystem::path& path);

  /// Moving copies too, so a model is never empty.
  model(const model&) = default;
  model& operator=(const model&) = default;

  /// The columns that it reads. Empty unless it was trained on a table.
  const std::vector<std::string>& columns() const;

  /// The names of a row's results: `probability`, which is that of the second of two classes;
  /// `probability_CLASS` for each class; `prediction`; or `prediction_0` and so on. With several
  /// labels, each label's follow in turn, as `LABEL.probability` and so on.
  const std::vector<std::string>& outputs() const;

  /// Each class's label. Empty if it predicts a number, or has several labels.
  const std::vector<std::string>& classes() const;

  /// The names of its labels, if it has several. Otherwise empty.
  const std::vector<std::string>& tasks() const;

  /// As `classes()`, for one of `tasks()`.
  const std::vector<std::string>& classes(std::string_view task) const;

  /// A value for each of `outputs()`.
  std::vector<float> predict(const row& one) const;

  /// The same for each row, one after another. Other rows change a row's results only by rounding.
  std::vector<float> predict(std::span<const row> rows) const;

 private:
  struct state;

  explicit model(std::shared_ptr<state> loaded);

  std::shared_ptr<state> state_;
};

}  // namespace troupe
