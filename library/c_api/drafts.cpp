#include "config/json_text.hpp"
#include "learning/init/job_draft.hpp"
#include "learning/kernels/caller_settings.hpp"
#include "library/c_api/arguments.hpp"

using namespace troupe::internal;

troupe_status troupe_draft_job(const char* path, const char* options, char** result) {
  return guarded([&] {
    required(result, "result");
    const caller_settings_kept settings;
    section given = read_call_options(options);
    const draft_request request{required(path, "path"),
                                read_call_texts(given, "labels"),
                                given.text("model", ""),
                                read_call_settings(given.child("data").json_text().c_str()),
                                {given.text("loss", ""), given.boolean("keep_columns", false)}};
    given.finish();
    const job_draft draft = draft_job(request);
    *result = text_for_caller(to_text({{"job", parse_json(draft.text, "the job", {})},
                                       {"text", draft.text},
                                       {"warnings", draft.warnings}}));
  });
}
