#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "learning/data/text/extracted_rows.hpp"
#include "learning/data/text/label_map.hpp"

namespace troupe::internal {

/// Why a label makes its row bad, as far as the classes are known yet. Empty if it does not.
std::string why_bad_label(const label_map& labels, const label& name, std::string_view written,
                          parsed_number parsed);

/// Appends the bytes with which a row's `content` begins.
void begin_content(const label& name, float weight, std::string& out);

/// Appends a number as the machine holds it.
template <class Value>
void append_bytes(Value value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Fills the arrays that `extracted_rows` has for every format, but for `lines`.
class row_writer {
 public:
  /// Empties `out`, and keeps it by reference.
  row_writer(extracted_rows& out, bool keeps_content, std::size_t label_count = 1);

  /// Ends the row whose words and content have been appended.
  void end_row(std::span<const label> names, float weight, std::uint64_t hash, std::size_t cells);

  void add_bad_row(row_problem problem);

 private:
  void add_label(const label& name);

  extracted_rows& out_;
  bool keeps_content_;
  std::map<label, std::uint32_t> spellings_;
};

}  // namespace troupe::internal
