#pragma once

#include <map>
#include <string>
#include <string_view>

namespace troupe::internal {

/// The settings that make a job the job it is, by their dotted keys.
using job_identity = std::map<std::string, std::string>;

/// Says how two identities differ, as in `train.seed is 2 here, but 1 in the folder`, where
/// `our_place` is "here" and `their_place` is "in the folder". Empty if they are equal.
std::string describe_difference(const job_identity& ours, std::string_view our_place,
                                const job_identity& theirs, std::string_view their_place);

}  // namespace troupe::internal
