#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "config/error.hpp"

namespace troupe::internal::fuzz {

/// One parser under test.
struct target {
  std::string_view name;
  /// May throw `troupe::error`. Any other exception is a finding.
  void (*run)(std::string_view input);
  /// Inputs that `run` accepts, for the fuzzer to start from.
  std::vector<std::string> (*seeds)();
};

std::vector<target> column_targets();
std::vector<target> config_targets();
std::vector<target> data_targets();
std::vector<target> storage_targets();
target request_target();
target wire_target();

/// Replaces the file of this name in a folder that lasts as long as the process.
std::filesystem::path scratch_file(std::string_view name, std::string_view content);

/// Reports a finding unless `holds`.
void expect(bool holds, std::string_view property);

/// Runs `action`, and tells whether it got through without being refused.
template <class Action>
bool accepts(Action action) {
  try {
    action();
    return true;
  } catch (const error&) {
    return false;
  }
}

}  // namespace troupe::internal::fuzz
