#pragma once

// What globs and folders mean alike on this machine and in S3.

#include <clocale>
#include <new>
#include <string_view>

#include "config/error.hpp"

namespace troupe::internal {

inline bool has_wildcards(std::string_view text) {
  return text.find_first_of("*?[") != std::string_view::npos;
}

/// Spark and Hadoop give such names to their markers, checksums and unfinished parts.
inline bool is_hidden_name(std::string_view name) {
  return name.starts_with('_') || name.starts_with('.');
}

inline constexpr const char* delta_log_name = "_delta_log";

inline error refuse_delta_table(std::string_view folder) {
  return bad_input(
      "{} is a Delta Lake table, whose folder also holds rows that were replaced or deleted; "
      "export it as plain Parquet, or name its current files",
      folder);
}

/// Gives this thread the C locale, whichever a program has set. In others, `?` and `[a-z]` match
/// other names, and the nodes of a job must all find the same files.
class bytewise_matching {
 public:
  bytewise_matching() {
    if (plain_ == nullptr)
      throw std::bad_alloc();
    usual_ = ::uselocale(plain_);
  }
  bytewise_matching(const bytewise_matching&) = delete;
  bytewise_matching& operator=(const bytewise_matching&) = delete;
  ~bytewise_matching() {
    ::uselocale(usual_);
    ::freelocale(plain_);
  }

 private:
  locale_t plain_ = ::newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t usual_ = nullptr;
};

}  // namespace troupe::internal
