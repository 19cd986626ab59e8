// The one pass over a job's text files, which checks every row, learns from the training rows, and
// cuts all rows into blocks.

#include <absl/container/flat_hash_set.h>
#include <xxhash.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "learning/data/file_sets.hpp"
#include "learning/data/row_mixing.hpp"
#include "learning/data/row_split.hpp"
#include "learning/data/text/content_hash.hpp"
#include "learning/data/text/file_check.hpp"
#include "learning/data/text/text_dataset.hpp"

namespace troupe::internal {
namespace {

// Cuts decide the order of rows, so they must not depend on how a file was saved.
constexpr std::uint32_t most_block_rows = 1024;
constexpr std::size_t most_block_cells = std::size_t{128} * most_block_rows;

/// Soft labels are countless, and this many show that there are some.
constexpr std::size_t most_counted_fractions = 16;

constexpr std::size_t shown_rows = 5;
constexpr std::size_t most_file_notes = 10;

/// Scans sets one after another, the training set first.
class scanner {
 public:
  scanner(row_format& format, const lineage& origin, const row_split& split, bad_row_budget budget)
      : format_(format), origin_(origin), split_(split), budget_(std::move(budget)) {}

  scanned_set scan(const file_set& set, const key_lookup& knows_key) {
    training_ = set.target == &job_data::train;
    set_ = {.key = set.key(), .first_block = store_->blocks()};
    hash_ = {};
    const std::uint64_t spent_before = budget_.spent();
    for (const named_path& file : set.files) {
      try {
        scan_file(file.path, {.set = set.name, .knows_key = knows_key, .keeps_content = true});
      } catch (const error& cause) {
        const bool has_key = std::string_view(cause.what()).starts_with("data.");
        throw has_key ? cause : error(cause.kind(), fmt::format("{}: {}", set_.key, cause.what()));
      }
    }
    end_block();
    if (set_.rows == budget_.spent() - spent_before) {
      throw bad_input("{}: {}{} has no {}rows; check the path and data.format", set_.key,
                      set.files.front().path.string(),
                      set.files.size() > 1 ? ", like the rest," : "", set_.rows > 0 ? "good " : "");
    }
    if (training_ && !has_weight_)
      throw bad_input(
          "data.weight: every training row weighs 0, so there is nothing to learn from");
    set_.content_hash = hash_.value();
    return std::move(set_);
  }

  std::shared_ptr<const block_store> store() const { return store_; }

  /// These two are of the training files.
  const history_scan& history() const { return history_; }
  const label_clustering& clustering() const { return clustering_; }

  void report(job_data& data) const {
    data.notes.insert(data.notes.end(), notes_.begin(), notes_.end());
    if (unnamed_notes_ > 0)
      data.notes.push_back(fmt::format("and {} more such notes on other files", unnamed_notes_));
    std::ranges::copy(budget_.notes(), std::back_inserter(data.notes));
    data.listings = {files_, format_.describe(), first_rows_};
    auto& rows = data.listings.back().rows;
    rows.insert(rows.begin(), format_.show(nullptr, 0));
  }

 private:
  void scan_file(const std::filesystem::path& path, const reading_purpose& purpose) {
    if (training_)
      format_.inspect_file(path, origin_);
    const std::unique_ptr<row_reader> reader = format_.open_rows(path, purpose);
    file_check file(reader->describe(), format_, purpose, budget_);
    const std::uint64_t rows_before = set_.rows;
    const std::uint64_t spent_before = budget_.spent();
    for (extracted_rows rows; reader->next(most_block_rows, true, rows) == row_status::row;) {
      const auto& targets = file.check(rows);
      for (std::size_t row = 0; row < rows.size(); ++row)
        add_row(file, rows, row, targets[row].has_value());
    }
    file.end_piece(reader->report());
    file.require_sound();
    files_.rows.push_back({std::string(purpose.set), path, std::to_string(set_.rows - rows_before),
                           std::to_string(budget_.spent() - spent_before), file.describe()});
    for (const std::string& note : file.notes())
      add_note(path, note);
  }

  void add_row(const file_check& file, const extracted_rows& rows, std::size_t row, bool is_good) {
    const label name = rows.label_of(row);
    if (is_good) {
      hash_.add(rows.content_of(row));
      count_label(name, file, rows, row);
      has_weight_ = has_weight_ || rows.weights[row] > 0;
      if (training_)
        learn_from(name, rows, row);
      row_cells_ = rows.cell_counts[row];
      store_->add(rows.words_of(row), name, rows.weights[row]);
    } else {
      hash_.add_skipped();
      set_.skipped.push_back({static_cast<std::uint32_t>(set_.block_rows.size()), block_rows_});
      store_->add({}, {}, 0);
    }
    ++set_.rows;
    block_cells_ += row_cells_;
    if (++block_rows_ == most_block_rows || block_cells_ >= most_block_cells)
      end_block();
  }

  void learn_from(const label& name, const extracted_rows& rows, std::size_t row) {
    const bool trains = split_.part_of(set_.rows) == data_part::train;
    format_.observe(rows.words_of(row), rows.weights[row], trains);
    history_.add(rows.history_hash(row), trains);
    clustering_.add(
        name.is_text ? static_cast<double>(XXH3_64bits(name.text.data(), name.text.size()) >> 32U)
                     : name.number);
    if (first_rows_.rows.size() < shown_rows)
      first_rows_.rows.push_back(format_.show(&rows, row));
  }

  void count_label(const label& name, const file_check& file, const extracted_rows& rows,
                   std::size_t row) {
    const label_map& labels = format_.labels();
    if (!labels.has_classes() ||
        (labels.may_be_soft(name) && set_.labels.size() >= most_counted_fractions))
      return;
    label_occurrences& seen = set_.labels[name];
    if (seen.rows++ > 0)
      return;
    seen.first_row = set_.rows;
    seen.first_place = file.label_place(rows, row);
    if (set_.labels.size() > most_classes && !labels.is_fitted()) {
      throw bad_input(
          "{}: there are more than {} distinct labels; check data.label, or use the "
          "loss mse for labels that are amounts",
          seen.first_place, most_classes);
    }
  }

  void end_block() {
    if (block_rows_ == 0)
      return;
    store_->end_block();
    clustering_.end_block();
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

  row_format& format_;
  const lineage& origin_;
  const row_split& split_;
  bad_row_budget budget_;
  std::shared_ptr<block_store> store_ = std::make_shared<block_store>();

  data_listing files_{"Files", {{"set", "file", "rows", "skipped", "read as"}}};
  data_listing first_rows_{"First rows, as parsed"};
  std::vector<std::string> notes_;
  std::size_t unnamed_notes_ = 0;

  history_scan history_ = origin_.begin_history();
  label_clustering clustering_;

  scanned_set set_;
  bool training_ = false;
  bool has_weight_ = false;
  content_hash hash_;
  std::uint32_t block_rows_ = 0;
  std::size_t block_cells_ = 0;
  /// Of the last good row, which a bad one is taken to resemble.
  std::size_t row_cells_ = 0;
};

/// Whether the job or an earlier model gives the classes, so that they need not be learnt.
bool take_classes(label_map& labels, const label_counts& counts, const lineage& origin) {
  const auto* const earlier = static_cast<const row_format*>(origin.earlier().get());
  return labels.is_fitted() || (earlier != nullptr && labels.borrow(earlier->labels(), counts));
}

/// Knows the keys of a few evenly spaced blocks, and those that `earlier` knows.
key_lookup sample_keys(const dataset& training, key_lookup earlier) {
  constexpr std::size_t sampled_blocks = 8;
  const std::vector<std::uint32_t>& blocks = training.block_rows();
  auto keys = std::make_shared<absl::flat_hash_set<std::uint64_t>>();
  batch rows;
  for (std::uint32_t block = 0; block < blocks.size();
       block += 1 + (blocks.size() - 1) / sampled_blocks) {
    std::vector<row_location> locations(blocks[block]);
    for (std::uint32_t row = 0; row < locations.size(); ++row)
      locations[row] = {block, row};
    training.read(locations, rows);
    for (const key_rows& source : rows.keys) {
      for (const key_entry& entry : source.entries)
        keys->insert(entry.key);
    }
  }
  return [keys, earlier = std::move(earlier)](std::uint64_t key) {
    return keys->contains(key) || (earlier && earlier(key));
  };
}

}  // namespace

job_data scan_text(const std::shared_ptr<row_format>& format, section& options,
                   const lineage& origin) {
  const data_request& request = origin.request();
  std::vector<file_set> sets = read_file_sets(options);
  const row_split split(options, origin.split_seed());
  const bad_row_budget budget(options);
  options.finish();
  job_data data;
  find_files(sets, origin, data);

  std::optional<scanner> pass(std::in_place, *format, origin, split, budget);
  scanned_set training = pass->scan(sets.front(), request.knows_key);
  if (label_map& labels = format->labels(); !take_classes(labels, training.labels, origin)) {
    labels.fit(training.labels, format->has_one_sort_of_label());
    if (!labels.knows_all(training.labels)) {
      // Only now is it known which labels are the rare ones, whose rows must count for nothing.
      format->forget_rows();
      training = pass.emplace(*format, origin, split, budget).scan(sets.front(), request.knows_key);
    }
    if (!origin.format_1_run())
      labels.require_plain_positive();
  }
  format->fit(data.notes);
  origin.end_history(pass->history(), split, *format);
  data.train = make_text_dataset(std::move(training), format, pass->store());
  const key_lookup trained =
      sets.size() > 1 ? sample_keys(*data.train, request.knows_key) : key_lookup();
  for (const file_set& set : std::span{sets}.subspan(1))
    data.*set.target = make_text_dataset(pass->scan(set, trained), format, pass->store());
  data.preprocessing = format;
  pass->report(data);
  split.apply(data);
  if (request.shuffles && origin.rules() == reading_rules::canonical &&
      data.train->rows() > data.train->window_rows() && pass->clustering().is_clustered()) {
    data.train = mix_rows(data.train, request.seed);
    data.notes.emplace_back(
        "the training rows are grouped by their labels, so a shuffled copy is kept in a temporary "
        "file");
  }
  return data;
}

}  // namespace troupe::internal
