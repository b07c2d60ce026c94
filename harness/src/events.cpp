#include "events.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace devstate::internal {
namespace {

const char* EventsPath() { return std::getenv("DEVSTATE_EVENTS"); }

// Bytes from 0x80 pass through; the runner decodes them leniently.
std::string Quoted(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < 0x20) {
      char escape[8] = {};
      std::snprintf(escape, sizeof escape, "\\u%04x", static_cast<unsigned>(c));
      quoted += escape;
    } else {
      quoted += c;
    }
  }
  return quoted + "\"";
}

int EmitIfCudaLibrary(dl_phdr_info* library, std::size_t /*size*/, void* /*unused*/) {
  const char* slash = std::strrchr(library->dlpi_name, '/');
  const std::string file = slash == nullptr ? "" : slash + 1;
  const std::string name = file.substr(0, file.find(".so"));
  for (const char* wanted :
       {"libcuda", "libcudart", "libcublas", "libcublasLt", "libcusolver", "libcusparse", "libnppc",
        "libcupti", "libcudnn", "libcurand", "libnccl", "libnvJitLink", "libnvrtc"}) {
    char path[PATH_MAX] = {};
    if (name == wanted && realpath(library->dlpi_name, path) != nullptr) {
      Emit("library", {{"name", name}, {"path", path}});
    }
  }
  return 0;
}

}  // namespace

bool HasRunner() { return EventsPath() != nullptr; }

void Emit(const std::string& event, const Fields& fields) {
  static const int kStream =
      HasRunner() ? open(EventsPath(), O_WRONLY | O_APPEND | O_CLOEXEC) : STDOUT_FILENO;
  std::string line = "{\"event\":" + Quoted(event);
  for (const auto& [name, value] : fields) {
    line += "," + Quoted(name) + ":" + Quoted(value);
  }
  line += "}\n";
  const int saved_errno = errno;
  if (write(kStream, line.data(), line.size()) != static_cast<ssize_t>(line.size())) {
    // A lost event could be a failed check.
    std::perror("devstate: cannot write an event");
    _exit(125);
  }
  errno = saved_errno;
}

std::size_t EventBytes() {
  struct stat events {};
  return HasRunner() && stat(EventsPath(), &events) == 0 ? events.st_size : 0;
}

void EmitLoadedLibraries() { dl_iterate_phdr(EmitIfCudaLibrary, nullptr); }

}  // namespace devstate::internal
