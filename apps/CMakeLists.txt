find_package(CLI11)
set(CURSES_NEED_NCURSES ON)
set(CURSES_NEED_WIDE ON)
find_package(Curses)
if(NOT (CLI11_FOUND AND CURSES_FOUND))
  troupe_refuse_without("CLI11 and ncurses")
endif()

file(GLOB launcher_sources CONFIGURE_DEPENDS launcher/*.cpp)
add_library(troupe_launcher STATIC ${launcher_sources})
target_link_libraries(troupe_launcher PUBLIC troupe_library)
troupe_settings(troupe_launcher -O1)
troupe_batch(troupe_launcher)

file(GLOB watch_sources CONFIGURE_DEPENDS watch/*.cpp)
add_library(troupe_watch STATIC ${watch_sources})
target_link_libraries(troupe_watch PUBLIC troupe_library PRIVATE CURL::libcurl ${CURSES_LIBRARIES})
troupe_settings(troupe_watch -O1)
troupe_batch(troupe_watch)

# Makes a program at the top of the build folder. Further arguments are its sources.
function(troupe_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE troupe_launcher)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  troupe_settings(${name} -O1)
endfunction()

file(GLOB command_sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
troupe_program(troupe ${command_sources})
target_link_libraries(troupe PRIVATE troupe_watch CLI11::CLI11)
troupe_batch(troupe)

# Arrow's libraries are not instrumented, and bring a libstdc++ of their own. A wheel uses pyarrow.
if(NOT TROUPE_SANITIZE AND NOT SKBUILD)
  add_subdirectory(arrow_reader)
endif()
if(TARGET troupe-arrow-reader)
  set_target_properties(troupe-arrow-reader PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  troupe_settings(troupe-arrow-reader -O1)
  add_dependencies(troupe troupe-arrow-reader)
endif()

troupe_program(threading_bench bench/threading.cpp)

troupe_program(ceiling_bench EXCLUDE_FROM_ALL bench/ceiling.cpp)
target_compile_options(ceiling_bench PRIVATE -O3)

# The benchmark's peer, if Open MPI's headers are installed.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(OPEN_MPI QUIET IMPORTED_TARGET ompi-c)
endif()
if(OPEN_MPI_FOUND)
  add_executable(mpi_allreduce_bench EXCLUDE_FROM_ALL bench/mpi_allreduce.cpp)
  target_link_libraries(mpi_allreduce_bench PRIVATE PkgConfig::OPEN_MPI)
  target_compile_definitions(mpi_allreduce_bench PRIVATE OMPI_SKIP_MPICXX)
  set_target_properties(mpi_allreduce_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  troupe_settings(mpi_allreduce_bench -O1)
endif()

add_executable(table_memory_bench bench/table_memory.cpp)
target_link_libraries(table_memory_bench PRIVATE troupe_learning)
set_target_properties(table_memory_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
troupe_settings(table_memory_bench -O1)

# Each example is a project of its own. This gives .ci/lint their compile commands.
file(GLOB example_files CONFIGURE_DEPENDS examples/*/*.cpp)
add_library(example_sources OBJECT EXCLUDE_FROM_ALL ${example_files})
target_link_libraries(example_sources PRIVATE troupe::troupe)
