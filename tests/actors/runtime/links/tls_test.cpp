#include "actors/runtime/links/tls.hpp"

#include "actors/runtime/links/certificates.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

TEST(tls_channel, takes_new_keys_in_both_directions_and_loses_nothing) {
  const scratch_folder folder;
  make_certificates(folder / "tls", 1);
  const tls_context context(folder / "tls");
  tls_channel dialler(context, true);
  tls_channel listener(context, false);
  std::size_t delivered = 0;
  std::vector<char> bytes;
  const auto send = [&](tls_channel& from, tls_channel& to, std::string_view text) {
    bytes.clear();
    from.encrypt(text, bytes);
    to.decrypt(bytes, [&](std::span<const char> plain) { delivered += plain.size(); });
    return bytes.size();
  };
  while (!dialler.ready() || !listener.ready()) {
    send(dialler, listener, "");
    send(listener, dialler, "");
  }
  // A record adds 22 bytes to its content, and a KeyUpdate has 5.
  constexpr std::size_t plain_record = 22 + 1;
  constexpr std::size_t key_update = 22 + 5;
  constexpr std::size_t records = tls_channel::records_per_key + 10;
  std::size_t forth = 0;
  std::size_t back = 0;
  for (std::size_t record = 0; record < records; ++record) {
    forth += send(dialler, listener, "x");
    back += send(listener, dialler, "y");
  }
  EXPECT_EQ(forth, records * plain_record + key_update);
  EXPECT_EQ(back, forth);
  EXPECT_EQ(delivered, 2 * records);
}

}  // namespace
}  // namespace troupe::internal
