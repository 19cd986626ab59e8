#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

namespace troupe::internal {

/// A variable or a `key=value` argument. It is never empty, and its errors begin with its name.
struct given_setting {
  std::string_view name;
  std::string_view text;
  bool is_argument = false;

  int as_integer(int least, int most) const;
  bool as_boolean() const;
};

/// The environment, and the arguments that override it. Both must outlive this.
class given_settings {
 public:
  explicit given_settings(int argc = 0, const char* const* argv = nullptr);

  /// The setting that goes by any of `names`: its last argument, or else its variable. An argument
  /// may be in lower case. Variables that disagree are refused, and an empty one counts as unset.
  std::optional<given_setting> find(std::initializer_list<std::string_view> names) const;

  const std::vector<given_setting>& arguments() const { return arguments_; }

  /// `TROUPE_TLS` as an absolute path, or empty.
  std::filesystem::path tls() const;

  /// `TROUPE_INSECURE`.
  bool insecure() const;

 private:
  std::vector<given_setting> arguments_;
};

}  // namespace troupe::internal
