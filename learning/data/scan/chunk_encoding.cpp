#include "learning/data/scan/chunk_encoding.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>
#include <type_traits>
#include <utility>
#include <vector>

#include "learning/base/checksum.hpp"
#include "learning/data/scan/byte_archive.hpp"

namespace troupe::internal {

template <>
struct archived_members<label> {
  static auto of(auto& name) { return std::tie(name.is_text, name.number, name.text); }
};

template <>
struct archived_members<row_problem> {
  static auto of(auto& problem) {
    auto& [column, reason, may_be_skipped, row] = problem;
    return std::tie(column, reason, may_be_skipped, row);
  }
};

template <>
struct archived_members<key_text> {
  static auto of(auto& key) {
    auto& [row, feature, text] = key;
    return std::tie(row, feature, text);
  }
};

template <>
struct archived_members<marked_number> {
  static auto of(auto& number) {
    auto& [row, column, text] = number;
    return std::tie(row, column, text);
  }
};

namespace {

/// The words of this many rows share a checksum, so that a block need not read all of a chunk.
constexpr std::size_t checked_together = 32;

template <class Value>
using bits_of = std::conditional_t<sizeof(Value) == 4, std::uint32_t, std::uint64_t>;

/// Most lists repeat one value or count in even steps, and of those only the rule is stored.
template <class Value>
void visit_series(archive_writer& archive, const std::vector<Value>& values) {
  const auto bits = [&](std::size_t index) { return std::bit_cast<bits_of<Value>>(values[index]); };
  const bits_of<Value> step = values.size() < 2 ? 0 : bits(1) - bits(0);
  bits_of<Value> strays = values.empty() ? 1 : 0;
  for (std::size_t index = 1; index < values.size(); ++index)
    strays |= bits(index) - bits(index - 1) - step;
  if (strays == 0)
    archive(std::uint64_t{values.size()}, bits(0), step);
  else
    archive(std::uint64_t{0}, values);
}

template <class Value>
void visit_series(archive_reader& archive, std::vector<Value>& values) {
  std::uint64_t count = 0;
  archive(count);
  if (count == 0) {
    archive(values);
    return;
  }
  bits_of<Value> first = 0;
  bits_of<Value> step = 0;
  archive(first, step);
  values.resize(count);
  for (bits_of<Value> next = first; Value & value : values)
    value = std::bit_cast<Value>(std::exchange(next, next + step));
}

void visit_all_series(auto& archive, auto&... lists) {
  (visit_series(archive, lists), ...);
}

/// The texts of keys come last, since few readers need them.
void visit_facts(auto&& archive, auto& rows, bool with_key_texts) {
  visit_all_series(archive, rows.cell_counts, rows.lines, rows.line_counts);
  archive(rows.hashes, rows.order_values, rows.history_hashes, rows.content_ends, rows.content,
          rows.problems, rows.with_point, rows.with_comma);
  if (with_key_texts)
    archive(rows.key_texts);
}

void visit_table(auto&& archive, auto& rows, auto& checksums) {
  visit_all_series(archive, rows.word_ends, rows.weights, rows.label_spellings);
  archive(rows.label_count, rows.label_numbers, rows.spelt_labels, checksums);
}

std::uint64_t checksum_of_group(std::span<const std::uint64_t> words,
                                const std::vector<std::uint32_t>& ends, std::size_t group) {
  const std::size_t first = group == 0 ? 0 : ends[group * checked_together - 1];
  const std::size_t end = ends[std::min(ends.size(), (group + 1) * checked_together) - 1];
  return checksum_of(std::as_bytes(words.subspan(first, end - first)));
}

/// Calls `write` with an archive, and pads what it has added to `out`.
chunk_section add_section(std::string& out, auto write) {
  const std::size_t first = out.size();
  write(archive_writer(out));
  out.resize((out.size() + 7) / 8 * 8);
  return {out.size() - first, checksum_of(std::as_bytes(std::span{out}.subspan(first)))};
}

archive_reader open_section(std::string_view from, chunk_section wanted) {
  if (checksum_of(std::as_bytes(std::span{from}.first(wanted.bytes))) != wanted.checksum)
    throw damaged_piece{};
  return archive_reader(from.substr(0, wanted.bytes));
}

/// A copy of more than half of the words would not repay its room.
bool are_few_observed(const extracted_rows& rows, std::size_t observed_words,
                      const row_packing& packing) {
  std::size_t count = 0;
  for (std::size_t row = 0; row < rows.size(); ++row)
    count += packing.start_of(rows.words_of(row), observed_words).size();
  return count <= rows.words.size() / 2;
}

void put_observed(archive_writer archive, const extracted_rows& rows, std::size_t observed_words,
                  const row_packing& packing) {
  std::vector<std::uint64_t> words;
  std::vector<std::uint32_t> ends(rows.size());
  words.reserve(rows.words.size() / 2);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const row_words own = packing.start_of(rows.words_of(row), observed_words);
    words.insert(words.end(), own.begin(), own.end());
    ends[row] = static_cast<std::uint32_t>(words.size());
  }
  archive(words, ends);
}

template <class List>
void append_list(const List& more, List& out) {
  out.insert(out.end(), more.begin(), more.end());
}

void append_ends(const std::vector<std::uint32_t>& more, std::size_t earlier,
                 std::vector<std::uint32_t>& out) {
  append_list(more, out);
  for (std::uint32_t& end : std::span{out}.last(more.size()))
    end += static_cast<std::uint32_t>(earlier);
}

void append_labels(const extracted_rows& more, extracted_rows& out) {
  out.label_count = more.label_count;
  append_list(more.label_numbers, out.label_numbers);
  std::map<label, std::uint32_t> known;
  for (const label& name : out.spelt_labels)
    known.emplace(name, known.size() + 1);
  std::vector<std::uint32_t> spellings{0};
  for (const label& name : more.spelt_labels) {
    const auto [entry, is_new] = known.emplace(name, known.size() + 1);
    if (is_new)
      out.spelt_labels.push_back(name);
    spellings.push_back(entry->second);
  }
  append_list(more.label_spellings, out.label_spellings);
  for (std::uint32_t& spelling : std::span{out.label_spellings}.last(more.label_spellings.size()))
    spelling = spellings[spelling];
}

}  // namespace

chunk_layout encode_chunk(const extracted_rows& rows, std::size_t observed_words,
                          const row_packing& packing, std::string& out) {
  out.clear();
  chunk_layout layout{.word_count = rows.words.size()};
  layout.facts =
      add_section(out, [&](archive_writer archive) { visit_facts(archive, rows, true); });
  if (observed_words > 0 && are_few_observed(rows, observed_words, packing)) {
    layout.observed = add_section(
        out, [&](archive_writer archive) { put_observed(archive, rows, observed_words, packing); });
  }
  std::vector<std::uint64_t> checksums((rows.size() + checked_together - 1) / checked_together);
  for (std::size_t group = 0; group < checksums.size(); ++group)
    checksums[group] = checksum_of_group(rows.words, rows.word_ends, group);
  layout.table =
      add_section(out, [&](archive_writer archive) { visit_table(archive, rows, checksums); });
  return layout;
}

std::span<const std::uint64_t> decode_table(std::string_view bytes, const chunk_layout& layout,
                                            range checked, extracted_rows& out) {
  bytes.remove_prefix(layout.facts.bytes + layout.observed.bytes);
  std::vector<std::uint64_t> checksums;
  visit_table(open_section(bytes, layout.table), out, checksums);
  const std::span words(reinterpret_cast<const std::uint64_t*>(bytes.data() + layout.table.bytes),
                        layout.word_count);
  for (std::size_t group = checked.first / checked_together;
       checked.count > 0 && group * checked_together < checked.end(); ++group) {
    if (checksum_of_group(words, out.word_ends, group) != checksums[group])
      throw damaged_piece{};
  }
  return words;
}

void decode_chunk(std::string_view bytes, const chunk_layout& layout, words_wanted wanted,
                  extracted_rows& out) {
  out.key_texts.clear();
  visit_facts(open_section(bytes, layout.facts), out,
              wanted == words_wanted::key_texts || wanted == words_wanted::all);
  const bool takes_copy = wanted == words_wanted::observed && layout.observed.bytes > 0;
  const bool takes_all = wanted >= words_wanted::observed && !takes_copy;
  const auto words = decode_table(bytes, layout, {0, takes_all ? out.size() : 0}, out);
  out.words.assign(words.begin(), takes_all ? words.end() : words.begin());
  if (takes_copy)
    open_section(bytes.substr(layout.facts.bytes), layout.observed)(out.words, out.word_ends);
}

void append_rows(const extracted_rows& more, extracted_rows& out) {
  const std::size_t earlier = out.size();
  const auto moved = [earlier](auto of_row) {
    of_row.row += static_cast<std::uint32_t>(earlier);
    return of_row;
  };
  append_ends(more.word_ends, out.words.size(), out.word_ends);
  append_list(more.words, out.words);
  append_ends(more.content_ends, out.content.size(), out.content_ends);
  out.content += more.content;
  append_labels(more, out);
  append_list(more.weights, out.weights);
  append_list(more.hashes, out.hashes);
  append_list(more.cell_counts, out.cell_counts);
  append_list(more.lines, out.lines);
  append_list(more.order_values, out.order_values);
  append_list(more.history_hashes, out.history_hashes);
  if (!more.line_counts.empty() || !out.line_counts.empty()) {
    out.line_counts.resize(earlier, 1);
    append_list(more.line_counts, out.line_counts);
    out.line_counts.resize(out.size(), 1);
  }
  std::ranges::transform(more.problems, std::back_inserter(out.problems), moved);
  std::ranges::transform(more.key_texts, std::back_inserter(out.key_texts), moved);
  if (more.with_point && !out.with_point)
    out.with_point = moved(*more.with_point);
  if (more.with_comma && !out.with_comma)
    out.with_comma = moved(*more.with_comma);
}

}  // namespace troupe::internal
