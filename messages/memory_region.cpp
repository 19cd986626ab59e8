#include "messages/memory_region.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "config/shortage.hpp"
#include "config/units.hpp"
#include "learning/base/unique_id.hpp"

namespace troupe::internal {
namespace {

const std::string& boot_id() {
  static const std::string id = [] {
    std::string line;
    std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), line);
    return line;
  }();
  return id;
}

std::string region_name(std::uint64_t token) {
  return fmt::format("troupe-{:016x}", token);
}

}  // namespace

std::shared_ptr<memory_region> memory_region::map(int descriptor, std::size_t size) {
  std::shared_ptr<memory_region> region(new memory_region);
  region->descriptor_ = descriptor;
  const int flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
  void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (start == MAP_FAILED)
    return nullptr;
  region->bytes_ = {static_cast<std::byte*>(start), size};
  // A core dump would otherwise touch, and so allocate, every page of a sparse region.
  if (descriptor >= 0)
    ::madvise(start, size, MADV_DONTDUMP);
  return region;
}

std::shared_ptr<memory_region> memory_region::make_private(std::size_t size) {
  auto region = map(-1, size);
  if (!region)
    throw failure("cannot get {} more for tensors: {}", format_size(size),
                  explained(std::bad_alloc()).what());
  return region;
}

std::shared_ptr<memory_region> memory_region::make_shared(std::size_t size) {
  // Growing a memfd past the file size limit would raise SIGXFSZ.
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0)
    size = std::min<std::size_t>(size, limit.rlim_cur);
  const std::uint64_t token = unique_id();
  const int descriptor = ::memfd_create(region_name(token).c_str(), MFD_CLOEXEC);
  if (descriptor < 0)
    return nullptr;
  auto region = map(descriptor, size);
  if (!region || ::ftruncate(descriptor, static_cast<off_t>(size)) != 0)
    return nullptr;
  region->handle_ = {boot_id(), static_cast<std::uint32_t>(::getpid()),
                     static_cast<std::uint32_t>(descriptor), token, size};
  return region;
}

std::shared_ptr<memory_region> memory_region::open(const region_handle& handle) {
  if (handle.boot_id.empty() || handle.boot_id != boot_id())
    return nullptr;
  const auto is_the_region = [&](const std::string& link) {
    std::error_code ignored;
    return std::filesystem::read_symlink(link, ignored)
        .string()
        .starts_with("/memfd:" + region_name(handle.token));
  };
  // Looks before opening, so as never to open a stranger's file, and again after, since the owner
  // may have reused the descriptor in between.
  const std::string path = fmt::format("/proc/{}/fd/{}", handle.process, handle.descriptor);
  const int descriptor = is_the_region(path) ? ::open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
  if (descriptor < 0)
    return nullptr;
  struct stat status {};
  if (!is_the_region(fmt::format("/proc/self/fd/{}", descriptor)) ||
      ::fstat(descriptor, &status) != 0 ||
      static_cast<std::uint64_t>(status.st_size) != handle.size) {
    ::close(descriptor);
    return nullptr;
  }
  return map(descriptor, handle.size);
}

memory_region::~memory_region() {
  if (!bytes_.empty())
    ::munmap(bytes_.data(), bytes_.size());
  if (descriptor_ >= 0)
    ::close(descriptor_);
}

bool memory_region::reserve(std::size_t offset, std::size_t size) const {
  if (size > bytes_.size() - offset)
    return false;
  return descriptor_ < 0 ||
         ::fallocate(descriptor_, 0, static_cast<off_t>(offset), static_cast<off_t>(size)) == 0;
}

}  // namespace troupe::internal
