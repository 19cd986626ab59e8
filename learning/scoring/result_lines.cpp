#include "learning/scoring/result_lines.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "config/error.hpp"
#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/numbers.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

void append_shortest(float number, std::string& out) {
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

/// Whether a spreadsheet would compute the cell.
bool is_formula(std::string_view cell) {
  const std::string_view start = trim(cell);
  const std::string_view number = start.substr(0, start.size() - (start.ends_with('%') ? 1 : 0));
  return start.size() > 1 && std::string_view("=+-@").find(start.front()) != std::string::npos &&
         parse_number(number, decimal_style::point).status == number_status::malformed &&
         !is_grouped_number(number);
}

class text_lines : public result_lines {
 public:
  explicit text_lines(std::function<void(std::string_view)> write) : write_(std::move(write)) {}

  void flush() final {
    write_(text);
    text.clear();
  }

 protected:
  std::string text;

 private:
  std::function<void(std::string_view)> write_;
};

/// Quoted as RFC 4180 asks.
class csv_lines final : public text_lines {
 public:
  using text_lines::text_lines;

  void begin(const std::vector<std::string>& columns) override {
    for (const std::string& name : columns)
      add(name);
    end_line(0);
  }

  void add(std::string_view cell) override {
    // In some countries a spreadsheet cuts at semicolons, and would find a formula after one.
    const bool is_quoted =
        trim(cell).size() != cell.size() || cell.find_first_of(",;\t\"\r\n") != std::string::npos;
    text += is_quoted ? "\"" : "";
    text += is_formula(cell) ? "'" : "";
    for (const char byte : cell)
      text.append(byte == '"' ? 2 : 1, byte);
    text += is_quoted ? "\"," : ",";
  }

  void add(float number) override {
    append_shortest(number, text);
    text += ',';
  }

  void add_kept(std::string_view cell) override { add(trim(cell)); }
  void add_count(std::size_t count) override { text += std::to_string(count) + ','; }
  void add_absent() override { text += ','; }

  void end_line(std::uint64_t /*row*/) override {
    text.pop_back();
    // Readers skip a blank line, which would shift every later row.
    if (text.empty() || text.back() == '\n')
      text += R"("")";
    text += '\n';
  }
};

class json_lines final : public text_lines {
 public:
  using text_lines::text_lines;

  void begin(const std::vector<std::string>& columns) override {
    for (const std::string& name : columns) {
      const std::string key = json_string(name) + ':';
      if (std::ranges::count(keys_, key) > 0) {
        throw bad_input(
            "--keep: JSON cannot hold two members named \"{}\"; keep that column once, "
            "by its index",
            excerpt(name));
      }
      keys_.push_back(key);
    }
  }

  void add(std::string_view cell) override { begin_member() += json_string(cell); }
  void add(float number) override { append_shortest(number, begin_member()); }
  void add_count(std::size_t count) override { begin_member() += std::to_string(count); }
  void add_absent() override { begin_member() += "null"; }

  void end_line(std::uint64_t /*row*/) override {
    text += "}\n";
    column_ = 0;
  }

 private:
  std::string& begin_member() {
    text += column_ == 0 ? '{' : ',';
    return text += keys_.at(column_++);
  }

  std::vector<std::string> keys_;
  std::size_t column_ = 0;
};

}  // namespace

std::unique_ptr<result_lines> make_result_lines(std::string_view format,
                                                std::function<void(std::string_view)> write) {
  if (format == "jsonl")
    return std::make_unique<json_lines>(std::move(write));
  return std::make_unique<csv_lines>(std::move(write));
}

}  // namespace troupe::internal
