#include "learning/job/identity_of_job.hpp"

#include <xxhash.h>

#include <nlohmann/json.hpp>

namespace troupe::internal {
namespace {

/// Enters a JSON object leaf by leaf, so that a refusal can point at the one that differs.
void add_settings(job_identity& identity, const std::string& key, const nlohmann::json& value) {
  if (value.is_object()) {
    for (const auto& member : value.items())
      add_settings(identity, key + "." + member.key(), member.value());
  } else if (value.is_array() && !value.empty() && value.front().is_object()) {
    for (std::size_t index = 0; index < value.size(); ++index)
      add_settings(identity, fmt::format("{}[{}]", key, index), value[index]);
  } else {
    identity[key] = value.dump();
  }
}

std::string describe_data(const dataset& data) {
  return fmt::format("{} rows with fingerprint {:016x}", data.rows(), data.fingerprint());
}

std::string describe_origin(const checkpoint& origin) {
  std::string checksums;
  for (const shard_record& shard : origin.content().shards)
    checksums += std::to_string(shard.checksum);
  return fmt::format("step {} with fingerprint {:016x}", origin.content().where.step,
                     XXH3_64bits(checksums.data(), checksums.size()));
}

}  // namespace

job_identity identity_of_job(const train_spec& train, const job_data& data, const graph& model,
                             const starting_values& initial, const job_origin& origin) {
  job_identity identity{{"data.train", describe_data(*data.train)},
                        {"train.batch_size", std::to_string(train.batch_size)},
                        {"train.seed", std::to_string(train.seed)},
                        {"train.shuffle", train.shuffle ? "true" : "false"}};
  if (data.test)
    identity["data.test"] = describe_data(*data.test);
  if (data.validation)
    identity["data.validation"] = describe_data(*data.validation);
  if (!train.init_from.empty())
    identity[init_from_key] = fmt::format("fingerprint {:016x}", initial.fingerprint());
  if (origin.continued)
    identity[continue_from_key] = describe_origin(*origin.continued);
  for (const auto& [key, value] : origin.is_detached ? origin.resumed->identity : job_identity{}) {
    if (key == init_from_key || key.starts_with(continue_from_key))
      identity[key] = value;
  }
  add_settings(identity, "model", nlohmann::json::parse(model.canonical));
  add_settings(identity, "train.optimizer", nlohmann::json::parse(train.optimizer.canonical()));
  for (const parameter& tensor : model.parameters) {
    if (!tensor.settings.canonical.empty())
      identity["the settings of " + tensor.name] = tensor.settings.canonical;
  }
  return identity;
}

}  // namespace troupe::internal
