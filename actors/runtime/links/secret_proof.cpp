#include "actors/runtime/links/secret_proof.hpp"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "actors/runtime/links/tls.hpp"
#include "messages/wire.hpp"

namespace troupe::internal {

std::string random_token() {
  std::string token(token_bytes, '\0');
  if (::getentropy(token.data(), token.size()) != 0)
    throw failure("cannot get random bytes: {}", std::strerror(errno));
  return token;
}

std::string proof_subject::proof_by(link_side side, const std::string& secret) const {
  const std::string key =
      (side == link_side::dialler ? "Troupe's dialler " : "Troupe's listener ") + secret;
  std::vector<char> text;
  wire_writer(text).write(*this);
  std::string proof(SHA256_DIGEST_LENGTH, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(),
           reinterpret_cast<unsigned char*>(proof.data()), nullptr) == nullptr)
    throw failure("cannot compute an HMAC: {}", openssl_reason());
  return proof;
}

bool proof_subject::is_proven_by(link_side side, const std::string& secret,
                                 const std::string& proof) const {
  const std::string expected = proof_by(side, secret);
  return proof.size() == expected.size() &&
         CRYPTO_memcmp(proof.data(), expected.data(), expected.size()) == 0;
}

}  // namespace troupe::internal
