#pragma once

// Troupe's public interface, but for <troupe/actors.hpp>, which needs CAF's headers.

#include <troupe/communicator.hpp>
#include <troupe/error.hpp>
#include <troupe/job.hpp>
#include <troupe/layer.hpp>
#include <troupe/model.hpp>
#include <troupe/optimizer.hpp>
#include <troupe/process_mesh.hpp>
#include <troupe/telemetry.hpp>
#include <troupe/worker_algorithm.hpp>
