#include "actors/runtime/links/certificates.hpp"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <cerrno>
#include <cstring>
#include <initializer_list>
#include <random>

#include "actors/runtime/links/tls.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

constexpr long seconds_a_day = 24L * 60 * 60;

using key_pointer = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using certificate_pointer = std::unique_ptr<X509, decltype(&X509_free)>;

struct credential {
  key_pointer key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  certificate_pointer certificate{X509_new(), X509_free};
};

struct extension {
  int kind;
  const char* value;
};

void require(bool succeeded) {
  if (!succeeded)
    throw failure("cannot make a certificate: {}", openssl_reason());
}

/// Signs with `issuer`, or with its own key if that is null.
credential issue(const std::string& name, const credential* issuer, int valid_days,
                 std::initializer_list<extension> extensions) {
  credential made;
  require(made.key && made.certificate);
  X509* const certificate = made.certificate.get();
  const credential& signer = issuer != nullptr ? *issuer : made;
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), issuer != nullptr ? 2 : 1);
  // Valid from yesterday, for machines whose clocks are behind.
  X509_gmtime_adj(X509_getm_notBefore(certificate), -seconds_a_day);
  X509_gmtime_adj(X509_getm_notAfter(certificate), valid_days * seconds_a_day);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  X509_set_pubkey(certificate, made.key.get());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  for (const extension& wanted : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> built(
        X509V3_EXT_conf_nid(nullptr, &context, wanted.kind, wanted.value), X509_EXTENSION_free);
    require(built && X509_add_ext(certificate, built.get(), -1) == 1);
  }
  require(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0);
  return made;
}

void write_new_file(const fs::path& file, mode_t mode, const std::function<int(BIO*)>& write) {
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  const std::unique_ptr<BIO, decltype(&BIO_free)> out(
      descriptor >= 0 ? BIO_new_fd(descriptor, BIO_CLOSE) : nullptr, BIO_free);
  if (!out || write(out.get()) != 1)
    throw failure("cannot write {}: {}", file.string(), std::strerror(errno));
}

}  // namespace

void make_certificates(const fs::path& folder, int valid_days) {
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem)
    throw bad_input("cannot make the folder {}: {}", folder.string(), problem.message());
  for (const char* name : {tls_files::authority, tls_files::certificate, tls_files::key}) {
    if (fs::exists(folder / name))
      throw bad_input("{} exists, and a cluster may be using it; choose another folder",
                      (folder / name).string());
  }
  const std::string cluster = fmt::format("Troupe cluster {:08x}", std::random_device{}());
  const credential authority = issue(cluster + " authority", nullptr, valid_days,
                                     {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                      {NID_key_usage, "critical,keyCertSign"},
                                      {NID_subject_key_identifier, "hash"}});
  const credential member = issue(cluster + " node", &authority, valid_days,
                                  {{NID_basic_constraints, "critical,CA:FALSE"},
                                   {NID_key_usage, "critical,digitalSignature"},
                                   {NID_ext_key_usage, "serverAuth,clientAuth"},
                                   {NID_authority_key_identifier, "keyid"}});
  write_new_file(folder / tls_files::key, 0600, [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, member.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  write_new_file(folder / tls_files::certificate, 0644,
                 [&](BIO* out) { return PEM_write_bio_X509(out, member.certificate.get()); });
  write_new_file(folder / tls_files::authority, 0644,
                 [&](BIO* out) { return PEM_write_bio_X509(out, authority.certificate.get()); });
}

}  // namespace troupe::internal
