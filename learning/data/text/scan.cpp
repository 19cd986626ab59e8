// The one pass over a job's text files, which checks every row, learns from the training rows, and
// cuts all rows into blocks.

#include <algorithm>
#include <optional>
#include <utility>

#include "learning/data/row_split.hpp"
#include "learning/data/text/checked_rows.hpp"
#include "learning/data/text/content_hash.hpp"
#include "learning/data/text/globs.hpp"
#include "learning/data/text/text_dataset.hpp"

namespace troupe::internal {
namespace {

// Cuts decide the order of rows, so they must not depend on how a file was saved.
constexpr std::uint32_t most_block_rows = 1024;
constexpr std::size_t most_block_cells = std::size_t{128} * most_block_rows;

constexpr std::size_t shown_rows = 5;
constexpr std::size_t most_file_notes = 10;

struct file_set {
  std::string name;
  std::vector<std::filesystem::path> files;
  std::shared_ptr<const dataset> job_data::*target;
};

/// Scans sets one after another, the training set first.
class scanner {
 public:
  scanner(text_format& format, const row_split& split, bad_row_budget budget)
      : format_(format), split_(split), budget_(std::move(budget)) {}

  scanned_set scan(const file_set& set) {
    training_ = set.name == "train";
    set_ = {.key = "data." + set.name, .first_block = store_->blocks()};
    hash_ = {};
    const std::uint64_t spent_before = budget_.spent();
    for (const std::filesystem::path& file : set.files) {
      try {
        scan_file(set.name, file);
      } catch (const error& cause) {
        const bool has_key = std::string_view(cause.what()).starts_with("data.");
        throw has_key ? cause : error(cause.kind(), fmt::format("{}: {}", set_.key, cause.what()));
      }
    }
    end_block();
    if (set_.rows == budget_.spent() - spent_before) {
      throw bad_input("{}: {}{} has no {}rows; check the path and data.format", set_.key,
                      set.files.front().string(), set.files.size() > 1 ? ", like the rest," : "",
                      set_.rows > 0 ? "good " : "");
    }
    if (training_ && !has_weight_)
      throw bad_input(
          "data.weight: every training row weighs 0, so there is nothing to learn from");
    set_.content_hash = hash_.value();
    return std::move(set_);
  }

  std::shared_ptr<const block_store> store() const { return store_; }

  void report(job_data& data) const {
    data.notes.insert(data.notes.end(), notes_.begin(), notes_.end());
    if (unnamed_notes_ > 0)
      data.notes.push_back(fmt::format("and {} more such notes on other files", unnamed_notes_));
    std::ranges::copy(budget_.notes(), std::back_inserter(data.notes));
    data.listings = {files_, format_.describe(), first_rows_};
    auto& rows = data.listings.back().rows;
    rows.insert(rows.begin(), format_.show(nullptr));
  }

 private:
  void scan_file(const std::string& set_name, const std::filesystem::path& path) {
    text_file file(path, content_stream::origin::regular_file, format_.encoding());
    if (training_)
      format_.meet(file);
    checked_rows rows(std::move(file), format_, {}, budget_);
    store_->begin_file(path, rows.parser());
    const std::uint64_t rows_before = set_.rows;
    const std::uint64_t spent_before = budget_.spent();
    while (rows.next())
      add_row(rows);
    files_.rows.push_back({set_name, path, std::to_string(set_.rows - rows_before),
                           std::to_string(budget_.spent() - spent_before), rows.describe()});
    for (const std::string& note : rows.notes())
      add_note(path, note);
  }

  void add_row(const checked_rows& rows) {
    const parsed_row& row = rows.row();
    if (rows.is_good()) {
      hash_.add(row, rows.row_label());
      count_label(rows);
      has_weight_ = has_weight_ || row.weight > 0;
      if (training_)
        format_.observe(row, split_.part_of(set_.rows) == data_part::train);
      if (training_ && first_rows_.rows.size() < shown_rows)
        first_rows_.rows.push_back(format_.show(&row));
      row_cells_ = row.numbers.size() + row.categories.size() +
                   std::ranges::count_if(row.features, [](auto each) { return each.value != 0; });
    } else {
      hash_.add_skipped();
      set_.skipped.push_back({static_cast<std::uint32_t>(set_.block_rows.size()), block_rows_});
    }
    store_->add(rows.text());
    ++set_.rows;
    block_cells_ += row_cells_;
    if (++block_rows_ == most_block_rows || block_cells_ >= most_block_cells)
      end_block();
  }

  void count_label(const checked_rows& rows) {
    if (!format_.labels().has_classes())
      return;
    label_tally& tally = set_.labels[rows.row_label()];
    if (tally.rows++ > 0)
      return;
    tally.first_row = set_.rows;
    tally.first_place = rows.label_place();
    if (set_.labels.size() > most_classes && !format_.labels().is_settled()) {
      throw bad_input(
          "{}: there are more than {} distinct labels; check data.label, or use the "
          "loss mse for labels that are amounts",
          tally.first_place, most_classes);
    }
  }

  void end_block() {
    if (block_rows_ == 0)
      return;
    store_->end_block();
    set_.block_rows.push_back(std::exchange(block_rows_, 0));
    block_cells_ = 0;
  }

  /// What goes for many files is said of the first only.
  void add_note(const std::filesystem::path& file, const std::string& note) {
    if (std::ranges::any_of(notes_, [&](const std::string& each) { return each.ends_with(note); }))
      return;
    if (notes_.size() < most_file_notes)
      notes_.push_back(fmt::format("{}: {}", file.string(), note));
    else
      ++unnamed_notes_;
  }

  text_format& format_;
  const row_split& split_;
  bad_row_budget budget_;
  std::shared_ptr<block_store> store_ = std::make_shared<block_store>();

  data_listing files_{"Files", {{"set", "file", "rows", "skipped", "read as"}}};
  data_listing first_rows_{"First rows, as parsed"};
  std::vector<std::string> notes_;
  std::size_t unnamed_notes_ = 0;

  scanned_set set_;
  bool training_ = false;
  bool has_weight_ = false;
  content_hash hash_;
  std::uint32_t block_rows_ = 0;
  std::size_t block_cells_ = 0;
  /// Of the last good row, which a bad one is taken to resemble.
  std::size_t row_cells_ = 0;
};

std::vector<file_set> read_sets(section& options) {
  options.require("train");
  std::vector<file_set> sets{{"train", {}, &job_data::train},
                             {"validation", {}, &job_data::validation},
                             {"test", {}, &job_data::test}};
  std::erase_if(sets, [&](const file_set& set) { return !options.has(set.name); });
  for (file_set& set : sets) {
    set.files = options.files(set.name);
    if (set.files.empty())
      throw options.refuse(set.name, "the list is empty; name at least one file");
  }
  return sets;
}

/// Learns the classes if they are unknown. Returns false if that makes some rows bad.
bool settle_labels(text_format& format, const label_census& census) {
  label_map& labels = format.labels();
  if (labels.is_settled())
    return true;
  labels.settle(census, format.has_one_sort_of_label());
  return std::ranges::all_of(
      census, [&](const auto& entry) { return labels.find(entry.first).has_value(); });
}

}  // namespace

job_data scan_text(const std::shared_ptr<text_format>& format, section& options,
                   const data_request& request) {
  std::vector<file_set> sets = read_sets(options);
  const row_split split(options, request.seed);
  const bad_row_budget budget(options);
  options.finish();
  if (!request.kept_preprocessing.empty()) {
    format->continue_from(
        std::static_pointer_cast<const text_format>(load_preprocessor(request.kept_preprocessing)));
  }
  job_data data;
  for (file_set& set : sets)
    set.files = expand_globs(set.files, options.path_of(set.name), request.frozen_globs, data);

  std::optional<scanner> pass(std::in_place, *format, split, budget);
  scanned_set training = pass->scan(sets.front());
  if (!settle_labels(*format, training.labels)) {
    // Only now is it known which labels are the rare ones, whose rows must count for nothing.
    format->forget_rows();
    training = pass.emplace(*format, split, budget).scan(sets.front());
  }
  format->settle();
  data.train = make_text_dataset(std::move(training), format, pass->store());
  for (const file_set& set : std::span{sets}.subspan(1))
    data.*set.target = make_text_dataset(pass->scan(set), format, pass->store());
  data.preprocessing = format;
  pass->report(data);
  split.apply(data);
  return data;
}

}  // namespace troupe::internal
