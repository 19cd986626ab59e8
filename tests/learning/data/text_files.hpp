#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "learning/data/batch_reader.hpp"
#include "tests/support/gzip.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {

inline std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

/// `text` has no character beyond U+00FF.
inline std::string as_latin1(std::string_view text) {
  std::string result;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const bool pair = static_cast<unsigned char>(text[index]) >= 0xC2;
    result += pair ? static_cast<char>((text[index] << 6) | (text[index + 1] & 0x3F)) : text[index];
    index += pair ? 1 : 0;
  }
  return result;
}

inline std::string as_utf16(std::string_view text, bool big_endian) {
  std::string result;
  for (const char byte : as_latin1(text))
    result += big_endian ? std::string{'\0', byte} : std::string{byte, '\0'};
  return result;
}

/// A line for each row: `label*weight`, the values, and `field:key:value` for each key.
inline std::vector<std::string> lines_of(const batch& rows) {
  std::vector<std::string> lines;
  for (std::size_t row = 0; row < rows.rows; ++row) {
    std::string line = fmt::format("{}*{}", rows.labels[row], rows.weights[row]);
    const std::size_t width = rows.sources[0].size() / rows.rows;
    for (const float value : std::span{rows.sources[0]}.subspan(row * width, width))
      line += fmt::format(" {}", value);
    for (const key_rows& keys : rows.keys) {
      for (const key_entry& entry :
           keys.ends.empty() ? std::span<const key_entry>{} : keys.row(row))
        line += fmt::format(" {}:{}:{}", entry.field, entry.key, entry.value);
    }
    lines.push_back(line);
  }
  return lines;
}

inline batch whole_of(const std::shared_ptr<const dataset>& set) {
  batch rows;
  batch_reader(set, {static_cast<std::uint32_t>(set->rows())}, 0, 1).read(0, rows);
  return rows;
}

inline std::vector<std::string> lines_of(const std::shared_ptr<const dataset>& set) {
  return lines_of(whole_of(set));
}

/// In the keys that it takes, `'` stands for `"`.
class text_files : public testing::Test {
 protected:
  section keys_of(const std::string& keys) const {
    return section::parse(fmt::format("{{{}}}", replace_all(keys, "'", "\"")), "data",
                          folder.path());
  }

  job_data open(std::string_view train, const std::string& keys,
                const data_request& request = {label_kind::binary}) {
    train_file = fmt::format("{}-train", ++opened);
    folder.write(train_file, train);
    return open_data(keys_of(fmt::format("'train': '{}', {}", train_file, keys)), request);
  }

  /// The rows of a file, each followed by its kept cells, as a saved model reads them.
  std::vector<std::string> stream(const job_data& data, std::string_view content,
                                  stream_options options = {}) const {
    const std::size_t kept_count = options.keep.size();
    std::filesystem::remove(folder / "new");
    const auto rows = load_preprocessor(data.preprocessing->to_json())
                          ->open({folder.write("new", content)}, std::move(options));
    std::vector<std::string> lines;
    batch some;
    for (std::vector<std::string> kept; rows->next(3, some, kept);) {
      for (std::size_t row = 0; const std::string& line : lines_of(some)) {
        lines.push_back(line);
        for (const std::string& cell : std::span{kept}.subspan(row++ * kept_count, kept_count))
          lines.back().append("|").append(cell);
      }
    }
    return lines;
  }

  static void expect_same(const job_data& one, const job_data& other) {
    EXPECT_EQ(lines_of(one.train), lines_of(other.train));
    EXPECT_EQ(one.train->block_rows(), other.train->block_rows());
    EXPECT_EQ(one.train->fingerprint(), other.train->fingerprint());
    EXPECT_EQ(one.preprocessing->to_json(), other.preprocessing->to_json());
  }

  scratch_folder folder;
  /// The name of the file that `open` wrote last.
  std::string train_file;
  int opened = 0;
};

/// A file and keys, and two parts of the message that refuses them.
struct refusal {
  std::string content;
  std::string keys;
  std::string place;
  std::string cause;
};

}  // namespace troupe::internal
