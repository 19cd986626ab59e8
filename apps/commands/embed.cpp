#include <string>

#include "apps/commands/result_output.hpp"
#include "learning/retrieval/embeddings.hpp"

namespace troupe::internal {
namespace {

struct embed_arguments : result_arguments {
  std::string output;
};

int embed_files(const embed_arguments& arguments) {
  const stream_options options = arguments.reading();
  const saved_model saved(arguments.model);
  report_origin(saved);
  const vector_output output = find_vector_output(*saved.model, arguments.output);
  arguments.warn_of_namesakes(embedding_columns(output));
  report_counts(
      write_embeddings(saved, output, arguments.paths(), options, *arguments.output_lines()),
      "empty");
  return 0;
}

void declare_embed(command_parser& parser) {
  embed_arguments& arguments = parser.runs(embed_files);
  arguments.declare_with_output(parser);
  parser
      .text("--output", "NAME", arguments.output, "The tower query or item, a layer, or a feature")
      .required();
}

}  // namespace

command_type embed_command() {
  return {"embed", "Write each row's vector at a tower, a layer or a feature", declare_embed};
}

}  // namespace troupe::internal
