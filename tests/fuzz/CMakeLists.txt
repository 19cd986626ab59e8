# Only a folder with TROUPE_SANITIZE=address can build this. In others, it gives .ci/lint the
# compile commands.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(troupe_fuzz EXCLUDE_FROM_ALL ${sources})
target_link_libraries(troupe_fuzz PRIVATE troupe_library)
target_link_options(troupe_fuzz PRIVATE -fsanitize=fuzzer)
troupe_settings(troupe_fuzz -O0)
troupe_batch(troupe_fuzz)
