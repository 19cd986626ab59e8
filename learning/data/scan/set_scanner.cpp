#include "learning/data/scan/set_scanner.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>

#include "learning/base/checksum.hpp"
#include "learning/data/scan/piece_supply.hpp"
#include "learning/data/text/content_hash.hpp"
#include "learning/data/text/label_memo.hpp"

namespace troupe::internal {
namespace {

// Cuts decide the order of rows, so they must not depend on how a file was saved.
constexpr std::uint32_t most_block_rows = 1024;
constexpr std::size_t most_block_cells = std::size_t{128} * most_block_rows;

/// Soft labels are countless, and this many show that there are some.
constexpr std::size_t most_counted_fractions = 16;

constexpr std::size_t most_file_notes = 10;

double as_number(const label& name) {
  return name.is_text ? static_cast<double>(XXH3_64bits(name.text.data(), name.text.size()) >> 32U)
                      : name.number;
}

words_wanted words_to_audit(const row_format& format, const reading_purpose& purpose) {
  const auto audit = purpose.set == "train" ? nullptr : format.make_audit(purpose);
  if (!audit)
    return words_wanted::none;
  return audit->reads_words() ? words_wanted::all : words_wanted::key_texts;
}

}  // namespace

bool scanned_set::is_clustered() const {
  return std::ranges::any_of(labels, [](const scanned_label& each) {
    return each.values.is_clustered() || each.presence.is_clustered();
  });
}

/// How far the check of one set has come.
struct set_scanner::progress {
  void end_block() {
    if (block_rows == 0)
      return;
    for (scanned_label& each : set.labels) {
      each.values.end_block();
      each.presence.end_block();
    }
    set.blocks.rows.push_back(std::exchange(block_rows, 0));
    block_cells = 0;
  }

  scanned_set set;
  /// Nothing if all pieces are there already.
  std::optional<piece_supply> supply;
  std::size_t next_piece = 0;
  /// For each label, where it is counted.
  std::vector<label_memo<label_occurrences*>> counters;
  running_checksum hash;
  content_hash format_1_hash;
  bool has_weight = false;
  std::uint32_t block_rows = 0;
  std::size_t block_cells = 0;
  /// Of the last good row, which a bad one is taken to resemble.
  std::size_t row_cells = 0;
};

set_scanner::set_scanner(const row_format& format, const lineage& origin, bad_row_budget budget,
                         bool holds_out, std::shared_ptr<cache_folder> cache)
    : format_(format),
      origin_(origin),
      whole_budget_(std::move(budget)),
      holds_out_(holds_out),
      cache_(std::move(cache)),
      peers_(*cache_),
      found_{whole_budget_} {}

scanned_set set_scanner::scan(const file_set& set, const key_lookup& knows_key) {
  auto source = std::make_unique<piece_source>(set, format_, origin_.format_1_run().has_value(),
                                               whole_budget_.allowed(), cache_);
  return check_set(set, knows_key, std::make_shared<cached_rows>(std::move(source)));
}

scanned_set set_scanner::scan_again(const file_set& set, scanned_set first) {
  found_ = {whole_budget_};
  return check_set(set, {}, std::move(first.extracted));
}

scanned_set set_scanner::parse_again(const file_set& set) {
  found_ = {whole_budget_};
  return scan(set);
}

scanned_set set_scanner::check_set(const file_set& set, const key_lookup& knows_key,
                                   std::shared_ptr<cached_rows> extracted) {
  progress pass{.set = {.key = set.key(), .extracted = extracted}};
  pass.set.labels.resize(format_.labels().size());
  pass.counters.resize(format_.labels().size());
  if (set.target == &job_data::train && !holds_out_)
    pass.set.history = origin_.begin_history();
  if (extracted->pieces() == 0)
    pass.supply.emplace(extracted->source(), peers_);
  under_set_key(set, [&] {
    while (pass.next_piece < extracted->source().pieces().size())
      check_file(pass, {.set = set.name, .knows_key = knows_key});
  });
  pass.supply.reset();
  pass.end_block();
  if (pass.set.rows == pass.set.blocks.skipped.size()) {
    throw bad_input("{}: {}{} has no {}rows; check the path and data.format", set.key(),
                    set.files.front().path.string(), set.files.size() > 1 ? ", like the rest," : "",
                    pass.set.rows > 0 ? "good " : "");
  }
  if (set.target == &job_data::train && !pass.has_weight)
    throw bad_input("data.weight: every training row weighs 0, so there is nothing to learn from");
  if (const std::uint64_t count = extracted->rows_not_stored(); count > 0) {
    found_.notes.push_back(
        fmt::format("{}: the cache has no room for {} of its rows, which are parsed whenever they "
                    "are read; raise data.cache or free some disk to train faster",
                    set.key(), count));
  }
  pass.set.content_hash = origin_.format_1_run() ? pass.format_1_hash.value() : pass.hash.value();
  return std::move(pass.set);
}

void set_scanner::check_file(progress& pass, const reading_purpose& purpose) {
  cached_rows& extracted = *pass.set.extracted;
  const piece_source& source = extracted.source();
  const std::size_t number = source.pieces()[pass.next_piece].file;
  const std::filesystem::path& path = source.file_of(pass.next_piece).path;
  const std::uint64_t rows_before = pass.set.rows;
  const std::uint64_t spent_before = found_.budget.spent();
  const words_wanted wanted = words_to_audit(format_, purpose);
  std::optional<file_check> file;
  std::optional<std::uint64_t> end;
  std::uint64_t lines = 0;
  extracted_rows rows;
  chunk_window window;
  for (std::size_t& next = pass.next_piece;
       next < source.pieces().size() && source.pieces()[next].file == number; ++next) {
    if (pass.supply)
      extracted.add(pass.supply->take(next, end));
    const std::shared_ptr<const stored_piece> piece = extracted.piece_at(next);
    if (!file) {
      file_description description = piece->description;
      description.name = path;
      file.emplace(std::move(description), format_, purpose, found_.budget,
                   wanted != words_wanted::none);
    }
    for (std::size_t chunk = 0; chunk < piece->chunks.size(); ++chunk) {
      extracted.load(next, chunk, wanted, window, rows);
      add_rows(pass, *file, rows);
    }
    if (piece->failure)
      source.throw_failure(next, *piece, lines + 1);
    file->end_piece(piece->report);
    lines += piece->report.lines;
    end = piece->report.end;
  }
  file->require_sound();
  pass.set.files.push_back({path, pass.set.rows});
  found_.files.rows.push_back(
      {std::string(purpose.set), path, std::to_string(pass.set.rows - rows_before),
       std::to_string(found_.budget.spent() - spent_before), file->describe()});
  for (const std::string& note : file->notes())
    add_note(path, note);
}

void set_scanner::add_rows(progress& pass, file_check& file, const extracted_rows& rows) const {
  scanned_set& set = pass.set;
  const bool is_format_1 = origin_.format_1_run().has_value();
  const std::vector<std::optional<float>>& targets = file.check(rows);
  std::vector<std::uint64_t> hashes = rows.hashes;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (targets[row]) {
      for (std::size_t number = 0; number < set.labels.size(); ++number)
        count_label(pass, file, rows, row, number);
      pass.has_weight = pass.has_weight || rows.weights[row] > 0;
      set.blocks.has_weights = set.blocks.has_weights || rows.weights[row] != 1;
      pass.row_cells = rows.cell_counts[row];
      if (set.history)
        set.history->add(rows.history_hash(row), true);
      if (is_format_1)
        pass.format_1_hash.add(rows.content_of(row));
    } else {
      hashes[row] = 0;
      set.blocks.skipped.push_back(
          {static_cast<std::uint32_t>(set.blocks.rows.size()), pass.block_rows});
      if (is_format_1)
        pass.format_1_hash.add_skipped();
    }
    ++set.rows;
    pass.block_cells += pass.row_cells;
    if (++pass.block_rows == most_block_rows || pass.block_cells >= most_block_cells)
      pass.end_block();
  }
  pass.hash.add(std::as_bytes(std::span{hashes}));
}

void set_scanner::count_label(progress& pass, const file_check& file, const extracted_rows& rows,
                              std::size_t row, std::size_t number) const {
  const label_map& labels = format_.labels()[number];
  // Making a `label` of each row's would take as long as all the rest.
  const std::size_t place = row * rows.label_count + number;
  const double value = rows.label_numbers[place];
  const bool is_missing = std::isnan(value);
  scanned_label& found = pass.set.labels[number];
  if (labels.place().is_one_of_several)
    found.presence.add(is_missing ? 0 : 1);
  if (is_missing)
    return;
  found.is_in_any_row = true;
  found.values.add(rows.label_spellings[place] == 0 ? value
                                                    : as_number(rows.label_of(row, number)));
  if (!labels.has_classes() ||
      (found.counts.size() >= most_counted_fractions &&
       labels.may_be_soft(rows.label_of(row, number))) ||
      (found.counts.size() >= most_classes && labels.is_tentative()))
    return;
  label_occurrences& seen = *pass.counters[number].get(
      rows, row, number, [&](const label& each) { return &found.counts[each]; });
  if (seen.rows++ > 0)
    return;
  seen.first_row = pass.set.rows;
  seen.first_place = file.place_of_label(rows, row, number);
  if (found.counts.size() > most_classes && !labels.is_fitted()) {
    throw bad_input(
        "{}: there are more than {} distinct labels; check data.label, or use the "
        "loss mse for labels that are amounts",
        seen.first_place, most_classes);
  }
}

/// What goes for many files is said of the first only.
void set_scanner::add_note(const std::filesystem::path& file, const std::string& note) {
  std::vector<std::string>& notes = found_.notes;
  if (std::ranges::any_of(notes, [&](const std::string& each) { return each.ends_with(note); }))
    return;
  if (notes.size() < most_file_notes)
    notes.push_back(fmt::format("{}: {}", file.string(), note));
  else
    ++found_.unnamed_notes;
}

void set_scanner::report(job_data& data) const {
  std::ranges::copy(found_.notes, std::back_inserter(data.notes));
  if (found_.unnamed_notes > 0)
    data.notes.push_back(
        fmt::format("and {} more such notes on other files", found_.unnamed_notes));
  std::ranges::copy(found_.budget.notes(), std::back_inserter(data.notes));
  data.listings.push_back(found_.files);
}

}  // namespace troupe::internal
