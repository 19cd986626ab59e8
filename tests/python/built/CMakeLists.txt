# Stands in for Troupe's project when a test makes a wheel. It compiles nothing, and follows the
# rules of installation that the finished build in TROUPE_BUILD has.
cmake_minimum_required(VERSION 3.22)
project(built LANGUAGES NONE)

add_custom_target(python_package)
install(SCRIPT ${TROUPE_BUILD}/cmake_install.cmake COMPONENT python)
