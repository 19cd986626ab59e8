#include "library/job/derived_secret.hpp"

#include "learning/storage/run_label.hpp"

namespace troupe::internal {

void derived_secret::refresh(const run_place& run) {
  const auto label = run.is_folder() ? std::nullopt : read_run_label(run);
  if (!label)
    return;
  std::string secret = run.objects().keyed_hash("The secret of Troupe's run " + label->id);
  const std::lock_guard lock(mutex_);
  run_id_ = label->id;
  secret_ = std::move(secret);
}

void derived_secret::give_to(link_settings& links) {
  links.read_folder_id = [self = shared_from_this()] { return self->run_id(); };
  links.secret = {
      .read = [self = shared_from_this()](std::uint64_t) { return self->secret(); },
      .refusal =
          "it does not hold the secret of the job at that address; all nodes must have the same "
          "--out, and either the same secret access key to it, or else cluster.tls"};
}

std::string derived_secret::run_id() const {
  const std::lock_guard lock(mutex_);
  return run_id_;
}

std::optional<std::string> derived_secret::secret() const {
  const std::lock_guard lock(mutex_);
  return secret_;
}

}  // namespace troupe::internal
