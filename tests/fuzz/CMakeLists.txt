file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(linked troupe_config ZLIB::ZLIB xxhash::xxhash zstd::zstd LibArchive::LibArchive
    utf8proc::utf8proc absl::flat_hash_map absl::strings)

if(NOT TROUPE_FUZZ)
  # Never built. It gives .ci/lint their compile commands.
  add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(fuzz_targets PRIVATE ${linked})
  troupe_settings(fuzz_targets -O0)
  return()
endif()

# Only what the parsers need, since instrumented code is slow to compile.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${root}/learning/data/*.cpp ${root}/learning/files/*.cpp
     ${root}/learning/optimizers/*.cpp)
# The source that reads checkpoints also writes them, which brings in tables and their optimizers.
set(others learning/checkpoint/checkpoint learning/checkpoint/manifest learning/checkpoint/run_files
    learning/tables/record_store learning/tables/table_settings
    learning/tables/table_shard learning/tables/table_snapshot messages/wire)
list(TRANSFORM others REPLACE ".+" "${root}/\\0.cpp")
add_executable(troupe_fuzz ${sources} ${parsers} ${others})
target_link_libraries(troupe_fuzz PRIVATE ${linked})
troupe_settings(troupe_fuzz -O1)
troupe_precompile(troupe_fuzz)
target_link_options(troupe_fuzz PRIVATE -fsanitize=fuzzer)
