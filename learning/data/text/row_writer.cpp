#include "learning/data/text/row_writer.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "config/names.hpp"

namespace troupe::internal {

std::string why_bad_label(const label_map& labels, const label& name, std::string_view written,
                          parsed_number parsed) {
  if (labels.is_fitted() && labels.find(name))
    return {};
  if (parsed.status == number_status::missing) {
    return written.empty()
               ? "the label is missing; every row needs one"
               : fmt::format(
                     "the label \"{}\" is a missing value; if it is a class, leave it out of "
                     "data.missing, or name all classes in data.label_values",
                     excerpt(written));
  }
  if (labels.is_fitted())
    return labels.why_unknown(name);
  if (written.size() > most_class_bytes)
    return fmt::format("the label is longer than the limit of {} bytes", most_class_bytes);
  return {};
}

void begin_content(const label& name, float weight, std::string& out) {
  out.append(name.text).push_back('\0');
  append_bytes(name.number, out);
  append_bytes(weight, out);
}

row_writer::row_writer(extracted_rows& out, bool keeps_content, std::size_t label_count)
    : out_(out), keeps_content_(keeps_content) {
  out_.clear();
  out_.label_count = static_cast<std::uint32_t>(label_count);
}

void row_writer::add_label(const label& name) {
  std::uint32_t spelling = 0;
  if (name.is_text || !name.text.empty()) {
    const auto [found, is_new] = spellings_.try_emplace(name, out_.spelt_labels.size() + 1);
    if (is_new)
      out_.spelt_labels.push_back(name);
    spelling = found->second;
  }
  out_.label_numbers.push_back(name.number);
  out_.label_spellings.push_back(spelling);
}

void row_writer::end_row(std::span<const label> names, float weight, std::uint64_t hash,
                         std::size_t cells) {
  for (const label& name : names)
    add_label(name);
  out_.word_ends.push_back(static_cast<std::uint32_t>(out_.words.size()));
  out_.weights.push_back(weight);
  out_.hashes.push_back(hash);
  out_.cell_counts.push_back(static_cast<std::uint32_t>(cells));
  if (keeps_content_)
    out_.content_ends.push_back(static_cast<std::uint32_t>(out_.content.size()));
}

void row_writer::add_bad_row(row_problem problem) {
  problem.row = static_cast<std::uint32_t>(out_.weights.size());
  out_.problems.push_back(std::move(problem));
  end_row(std::vector<label>(out_.label_count), 0, 0, 0);
}

}  // namespace troupe::internal
