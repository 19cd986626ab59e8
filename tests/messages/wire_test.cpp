#include "messages/wire.hpp"

#include <array>

#include "messages/buffer_pool.hpp"
#include "messages/interfaces.hpp"
#include "tests/learning/base/damage.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::HasSubstr;

template <class Value>
constexpr bool is_vector = false;
template <class Element>
constexpr bool is_vector<std::vector<Element>> = true;

template <class Value>
constexpr bool is_optional = false;
template <class Value>
constexpr bool is_optional<std::optional<Value>> = true;

/// Gives every member a value that is neither its default nor, as far as its size allows, any other
/// member's.
class filler {
 public:
  template <class Value>
  void fill(Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      value = !value;
    } else if constexpr (plain_bits<Value>) {
      std::memset(static_cast<void*>(&value), ++next_, sizeof value);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      value = std::string("a\0\xff", 3) + std::to_string(++next_);
    } else if constexpr (std::is_same_v<Value, payload>) {
      value = pool_.copy_of<char>(std::to_string(++next_));
    } else if constexpr (is_vector<Value>) {
      fill(value.emplace_back());
      fill(value.emplace_back());
    } else if constexpr (is_optional<Value>) {
      fill(value.emplace());
    } else {
      static_assert(std::is_empty_v<Value> || member_count<Value>() > 0, "its members are missed");
      visit_members(value, [this](auto&... members) { (this->fill(members), ...); });
    }
  }

 private:
  buffer_pool pool_;
  int next_ = 10;
};

std::string text_of(const payload& data) {
  return {data.view<char>().begin(), data.view<char>().end()};
}

/// Lists the bits of every member, without the encoder's help.
template <class Value>
void list_leaves(const Value& value, std::vector<std::string>& leaves) {
  if constexpr (plain_bits<Value>) {
    leaves.emplace_back(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    leaves.push_back(value);
  } else if constexpr (std::is_same_v<Value, payload>) {
    leaves.push_back(text_of(value));
  } else if constexpr (is_vector<Value>) {
    leaves.push_back(std::to_string(value.size()));
    for (const auto& element : value)
      list_leaves(element, leaves);
  } else if constexpr (is_optional<Value>) {
    if (value)
      list_leaves(*value, leaves);
  } else {
    visit_members(value, [&](const auto&... members) { (list_leaves(members, leaves), ...); });
  }
}

std::vector<std::string> leaves_of(const envelope& mail) {
  std::vector<std::string> leaves{std::to_string(mail.generation),
                                  std::to_string(mail.body.index())};
  list_leaves(mail.from, leaves);
  list_leaves(mail.to, leaves);
  std::visit([&](const auto& body) { list_leaves(body, leaves); }, mail.body);
  return leaves;
}

template <class... Messages>
std::vector<envelope> one_of_each(const std::variant<Messages...>& /*kinds*/) {
  std::vector<envelope> envelopes{envelope{7, worker_at{3}, server_at{5}, Messages{}}...};
  for (envelope& mail : envelopes)
    std::visit([](auto& body) { filler().fill(body); }, mail.body);
  return envelopes;
}

std::string encode(const envelope& mail) {
  std::vector<char> bytes;
  wire_writer(bytes, [](wire_writer& to, const payload& data) {
    to.write(text_of(data));
  }).write(mail);
  return {bytes.begin(), bytes.end()};
}

envelope decode(std::string_view bytes) {
  static buffer_pool pool;
  // An exact copy, so that a sanitizer sees any read past its end.
  const std::vector<char> exact(bytes.begin(), bytes.end());
  wire_reader reader(
      exact, [](wire_reader& from) { return pool.copy_of<char>(from.read<std::string>()); });
  auto mail = reader.read<envelope>();
  reader.finish();
  return mail;
}

TEST(wire, carries_every_member_of_every_message) {
  for (const envelope& mail : one_of_each(message::any{}))
    EXPECT_EQ(leaves_of(decode(encode(mail))), leaves_of(mail)) << "kind " << mail.body.index();
}

TEST(wire, carries_empty_texts_lists_and_payloads) {
  for (const envelope& mail :
       {envelope{.body = message::place{}}, envelope{.body = message::update_rows{}},
        envelope{.body = message::join{}}})
    EXPECT_EQ(leaves_of(decode(encode(mail))), leaves_of(mail));
}

TEST(wire, keeps_the_bits_of_odd_scalars) {
  // NaNs with payloads, quiet and signalling; infinities; -0; the least and greatest subnormals.
  for (const std::uint64_t bits : std::initializer_list<std::uint64_t>{
           0x7FF8'0000'DEAD'BEEF, 0xFFF0'0000'0000'0001, 0x7FF0'0000'0000'0000,
           0xFFF0'0000'0000'0000, 0x8000'0000'0000'0000, 1, 0x000F'FFFF'FFFF'FFFF}) {
    const envelope back =
        decode(encode({.body = message::arrive{.totals = {std::bit_cast<double>(bits)}}}));
    EXPECT_EQ(std::bit_cast<std::uint64_t>(std::get<message::arrive>(back.body).totals.loss), bits);
  }
}

TEST(wire, keeps_the_bits_of_odd_floats_alone_and_in_tensors) {
  const std::array<std::uint32_t, 7> odd{0x7FC0'BEEF, 0xFF80'0001, 0x7F80'0000, 0xFF80'0000,
                                         0x8000'0000, 1,           0x007F'FFFF};
  for (const std::uint32_t bits : odd) {
    std::vector<char> bytes;
    wire_writer(bytes).write(std::bit_cast<float>(bits));
    EXPECT_EQ(std::bit_cast<std::uint32_t>(wire_reader(bytes).read<float>()), bits);
  }
  const envelope back =
      decode(encode({.body = message::push{0, 0, buffer_pool().copy_of<std::uint32_t>(odd)}}));
  const auto tensor = std::get<message::push>(back.body).gradient.view<std::uint32_t>();
  EXPECT_TRUE(std::equal(tensor.begin(), tensor.end(), odd.begin(), odd.end()));
}

TEST(wire, refuses_a_message_cut_short_or_too_long) {
  for (const envelope& mail : one_of_each(message::any{})) {
    const std::string whole = encode(mail);
    for (std::size_t size = 0; size < whole.size(); ++size)
      EXPECT_THAT(error_from([&] { decode(whole.substr(0, size)); }, error_kind::failure),
                  HasSubstr("cut short"));
    EXPECT_THAT(error_from([&] { decode(whole + "xy"); }, error_kind::failure),
                HasSubstr("2 bytes too many"));
  }
}

TEST(wire, refuses_an_unknown_kind) {
  std::string bytes = encode({.body = message::load{}});
  bytes.back() = message::kinds;
  EXPECT_THAT(error_from([&] { decode(bytes); }, error_kind::failure), HasSubstr("unknown kind"));
}

TEST(wire, believes_no_length_that_the_bytes_do_not_back) {
  const std::vector<char> huge(8, '\xff');
  EXPECT_THROW(wire_reader(huge).read<std::string>(), error);
  EXPECT_THROW(wire_reader(huge).read<std::vector<neighbours>>(), error);
}

TEST(wire, reads_a_mutated_message_whole_or_throws_an_error) {
  int refused = 0;
  for (const envelope& mail : one_of_each(message::any{})) {
    const std::string whole = encode(mail);
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
      const std::string mutated = damaged(whole, seed);
      try {
        EXPECT_EQ(encode(decode(mutated)).size(), mutated.size());
      } catch (const error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace troupe::internal
