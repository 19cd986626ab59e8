#include "learning/scoring/predictions.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "learning/scoring/scorer.hpp"

namespace troupe::internal {
namespace {

/// Gathers lines of CSV, quoted as RFC 4180 asks.
class csv_text {
 public:
  void add(std::string_view cell) {
    const bool padded = !cell.empty() && (is_blank(cell.front()) || is_blank(cell.back()));
    if (padded || cell.find_first_of(",\"\r\n") != std::string_view::npos) {
      text_ += '"';
      for (const char letter : cell)
        text_.append(letter == '"' ? 2 : 1, letter);
      text_ += '"';
    } else {
      text_ += cell;
    }
    text_ += ',';
  }

  /// In the shortest form that reads back as the same float.
  void add(float number) {
    std::array<char, 32> digits{};
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
    text_ += ',';
  }

  void end_line() {
    text_.pop_back();
    // Readers skip a blank line, which would shift every later row.
    if (text_.empty() || text_.back() == '\n')
      text_ += R"("")";
    text_ += '\n';
  }

  void flush(const std::function<void(std::string_view)>& write) {
    write(text_);
    text_.clear();
  }

 private:
  static bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

  std::string text_;
};

void add_results(const saved_model& saved, std::span<const float> results, csv_text& out) {
  if (saved.scores_each_class())
    out.add(saved.classes[std::max_element(results.begin(), results.end()) - results.begin()]);
  for (const float result : results)
    out.add(result);
}

}  // namespace

std::vector<std::string> prediction_columns(const saved_model& saved) {
  std::vector<std::string> names = saved.outputs;
  if (saved.scores_each_class())
    names.insert(names.begin(), "class");
  return names;
}

std::uint64_t write_predictions(const saved_model& saved, std::vector<std::filesystem::path> files,
                                const stream_options& options,
                                const std::function<void(std::string_view)>& write) {
  const auto stream = saved.preprocessing->open(std::move(files), options);
  const std::vector<std::string> columns = prediction_columns(saved);
  // The header leaves with the first rows, so a file that cannot be read gives no output at all.
  csv_text out;
  for (const std::string& name : options.keep)
    out.add(name);
  for (const std::string& name : columns)
    out.add(name);
  out.end_line();

  scorer runner(saved);
  batch rows;
  std::vector<std::string> kept;
  const std::size_t width = saved.outputs.size();
  for (std::uint64_t done = 0; stream->next(runner.batch_rows(), rows, kept); done += rows.rows) {
    const std::span<const float> results = runner.predict(rows, done + 1);
    for (std::size_t row = 0; row < rows.rows; ++row) {
      for (std::size_t cell = 0; cell < options.keep.size(); ++cell)
        out.add(kept.at(row * options.keep.size() + cell));
      if (rows.weights[row] != 0) {
        add_results(saved, results.subspan(row * width, width), out);
      } else {
        for (std::size_t cell = 0; cell < columns.size(); ++cell)
          out.add("");
      }
      out.end_line();
    }
    out.flush(write);
  }
  out.flush(write);
  return stream->skipped_rows();
}

}  // namespace troupe::internal
