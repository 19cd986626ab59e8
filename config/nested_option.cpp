#include "config/nested_option.hpp"

namespace troupe::internal {
namespace {

template <class Option>
void read_if_defaulted(const option& declared, section& empty) {
  if (const auto& typed = static_cast<const Option&>(declared); typed.fallback)
    typed.read(empty);
}

void read_default(const option& declared, section& empty) {
  switch (declared.kind) {
    case option_kind::boolean:
      return read_if_defaulted<boolean_option>(declared, empty);
    case option_kind::integer:
      return read_if_defaulted<integer_option>(declared, empty);
    case option_kind::number:
      return read_if_defaulted<number_option>(declared, empty);
    case option_kind::text:
      return read_if_defaulted<text_option>(declared, empty);
    case option_kind::choice:
      return read_if_defaulted<choice_option>(declared, empty);
    case option_kind::time:
      return read_if_defaulted<duration_option>(declared, empty);
    case option_kind::integers:
      return read_if_defaulted<integers_option>(declared, empty);
    case option_kind::numbers:
      if (const auto& typed = static_cast<const numbers_option&>(declared); !typed.fallback.empty())
        typed.read(empty);
      return;
    default:
      return;
  }
}

}  // namespace

std::vector<const option*> without_groups(const option_list& options) {
  std::vector<const option*> flat;
  for (const option* declared : options) {
    if (declared->kind != option_kind::group) {
      flat.push_back(declared);
      continue;
    }
    const auto members = without_groups(static_cast<const option_group*>(declared)->members);
    flat.insert(flat.end(), members.begin(), members.end());
  }
  return flat;
}

std::string defaults_of(const option_list& options) {
  section empty;
  for (const option* declared : without_groups(options))
    read_default(*declared, empty);
  return empty.canonical();
}

}  // namespace troupe::internal
