#pragma once

// All of Troupe's public interface.

#include <troupe/communicator.hpp>
#include <troupe/error.hpp>
#include <troupe/model.hpp>
#include <troupe/process_mesh.hpp>
