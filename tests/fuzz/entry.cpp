// libFuzzer's entry points. It ignores arguments that begin with two dashes, so those are ours:
//   --list         prints the targets' names
//   --target=NAME  picks one
//   --seeds=DIR    writes its seeds there

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <span>

#include "tests/fuzz/targets.hpp"

namespace troupe::internal::fuzz {
namespace {

target chosen;

[[noreturn]] void give_up(std::string_view cause) {
  fmt::print(stderr, "{}\n", cause);
  std::exit(2);
}

void write_file(const std::filesystem::path& file, std::string_view content) {
  // Emptying a file instead would make ext4 write it to the disk.
  std::filesystem::remove(file);
  if (!(std::ofstream(file, std::ios::binary) << content << std::flush))
    give_up(fmt::format("cannot write {}", file.string()));
}

struct own_folder {
  own_folder() {
    if (mkdtemp(path.data()) == nullptr)
      give_up(fmt::format("cannot make {}", path));
  }
  ~own_folder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "troupe-fuzz-XXXXXX";
};

/// The slowest come first, so that none runs on alone at the end.
std::vector<target> all_targets() {
  std::vector<target> all;
  for (const auto& group : {data_targets(),
                            config_targets(),
                            storage_targets(),
                            column_targets(),
                            {request_target(), wire_target()}})
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::optional<std::string_view> option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix))
      return argument.substr(prefix.size());
  }
  return std::nullopt;
}

/// A seed that has gone stale would leave the fuzzer at its parser's first check, unnoticed.
void write_seeds(const std::filesystem::path& folder) {
  std::size_t number = 0;
  for (const std::string& seed : chosen.seeds()) {
    write_file(folder / fmt::format("seed-{}", ++number), seed);
    try {
      chosen.run(seed);
    } catch (const error& refusal) {
      give_up(fmt::format("{} refuses its seed {}: {}", chosen.name, number, refusal.what()));
    }
  }
}

void begin(std::span<char*> arguments) {
  const std::vector<target> all = all_targets();
  if (option(arguments, "--list")) {
    for (const target& each : all)
      fmt::print("{}\n", each.name);
    std::exit(0);
  }
  const auto found =
      std::ranges::find(all, option(arguments, "--target=").value_or(""), &target::name);
  if (found == all.end())
    give_up("give --target=NAME, with a name that --list prints");
  chosen = *found;
  if (const auto folder = option(arguments, "--seeds="))
    write_seeds(*folder);
}

}  // namespace

std::filesystem::path scratch_file(std::string_view name, std::string_view content) {
  static const own_folder folder;
  std::filesystem::path file = std::filesystem::path(folder.path) / name;
  write_file(file, content);
  return file;
}

void expect(bool holds, std::string_view property) {
  if (holds)
    return;
  fmt::print(stderr, "this input breaks the rule that {}\n", property);
  std::abort();
}

}  // namespace troupe::internal::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer looks these up by name.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  troupe::internal::fuzz::begin({*arguments, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  namespace fuzz = troupe::internal::fuzz;
  fuzz::accepts([&] { fuzz::chosen.run({reinterpret_cast<const char*>(bytes), size}); });
  return 0;
}
// NOLINTEND(readability-identifier-naming)
