#include "actors/runtime/links/certificates.hpp"
#include "actors/runtime/links/tls.hpp"
#include "apps/commands/commands.hpp"

namespace troupe::internal {

int certs_command(const certs_arguments& arguments) {
  make_certificates(arguments.folder, arguments.days);
  fmt::print(
      "wrote {}, {} and {} to {}\n"
      "Copy the folder to every machine, and name it in cluster.tls or TROUPE_TLS.\n"
      "Whoever can read {} can join the cluster's jobs.\n",
      tls_files::authority, tls_files::certificate, tls_files::key, arguments.folder.string(),
      tls_files::key);
  return 0;
}

}  // namespace troupe::internal
