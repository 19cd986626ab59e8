# TROUPE_SANITIZE instruments everything in the build folder. It needs Clang.

if(TROUPE_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all
      -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/sanitizers/ignored.txt)
  # The same folder builds the fuzzer, which needs to see the branches of the parsers.
  add_compile_options(-D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link
                      -fsanitize-coverage-allowlist=${PROJECT_SOURCE_DIR}/tests/fuzz/parsers.txt)
elseif(TROUPE_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "TROUPE_SANITIZE is address or thread, not ${TROUPE_SANITIZE}")
endif()

# Compiler warnings are GCC's to give.
add_compile_options(${sanitizers} -DTROUPE_SANITIZED -w -gline-tables-only -fno-omit-frame-pointer)
add_link_options(${sanitizers} -fuse-ld=lld)
