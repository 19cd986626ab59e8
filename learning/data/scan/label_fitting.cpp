#include "learning/data/scan/label_fitting.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// These many rows nearly always show a label's kind, so that no file is parsed twice.
constexpr std::size_t rows_to_guess_from = 4096;

void count_labels_of(const extracted_rows& rows, std::vector<scanned_label>& out) {
  auto problem = rows.problems.begin();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (problem != rows.problems.end() && problem->row == row) {
      ++problem;
      continue;
    }
    for (std::size_t number = 0; number < out.size(); ++number) {
      if (const label name = rows.label_of(row, number); !name.is_missing())
        ++out[number].counts[name].rows;
    }
  }
}

std::vector<scanned_label> count_first_labels(const file_set& set, const row_format& format) {
  std::vector<scanned_label> found(format.labels().size());
  std::size_t left = rows_to_guess_from;
  extracted_rows rows;
  for (auto file = set.files.begin(); file != set.files.end() && left > 0; ++file) {
    const auto reader = format.open_rows(file->path, {.set = set.name});
    for (; left > 0 && reader->next(left, true, rows) == row_status::row; left -= rows.size())
      count_labels_of(rows, found);
  }
  return found;
}

/// Returns whether any label has changed its kind.
bool reconsider_kinds(label_maps& labels, const std::vector<scanned_label>& found) {
  bool has_changed = false;
  for (std::size_t number = 0; number < labels.size(); ++number)
    has_changed = labels[number].reconsider(found[number].counts) || has_changed;
  return has_changed;
}

/// Whether the job or an earlier model gives the classes, so that they need not be learnt.
bool take_classes(label_map& labels, const label_counts& counts, const lineage& origin) {
  if (labels.is_fitted())
    return true;
  const auto* const earlier = static_cast<const row_format*>(origin.earlier().get());
  const label_map* const same =
      earlier != nullptr ? find_same_label(labels, earlier->labels()) : nullptr;
  return same != nullptr && labels.borrow(*same, counts);
}

}  // namespace

scanned_set scan_training_set(const file_set& set, set_scanner& scanner, row_format& format,
                              const lineage& origin) {
  label_maps& labels = format.labels();
  if (std::ranges::any_of(labels, &label_map::is_tentative))
    under_set_key(set, [&] { reconsider_kinds(labels, count_first_labels(set, format)); });
  scanned_set training = scanner.scan(set);
  if (reconsider_kinds(labels, training.labels))
    training = scanner.parse_again(set);

  std::vector<const label_map*> learnt;
  bool knows_all = true;
  for (std::size_t number = 0; number < labels.size(); ++number) {
    label_map& each = labels[number];
    const scanned_label& found = training.labels[number];
    // A continued run has learnt that label before, and may go a day without it.
    if (!found.is_in_any_row && !origin.continues()) {
      throw bad_input(
          "data.label: no training row has a value for \"{}\"; check that column and "
          "data.missing, or leave the label out",
          excerpt(each.place().name));
    }
    if (take_classes(each, found.counts, origin))
      continue;
    each.fit(found.counts, format.has_one_sort_of_label());
    knows_all = knows_all && each.knows_all(found.counts);
    learnt.push_back(&each);
  }
  // Only now is it known which labels are the rare ones, whose rows must count for nothing.
  if (!knows_all)
    training = scanner.scan_again(set, std::move(training));
  if (!origin.format_1_run())
    std::ranges::for_each(learnt, &label_map::require_plain_positive);
  return training;
}

}  // namespace troupe::internal
