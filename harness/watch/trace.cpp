#include "trace.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "place.h"

namespace watch {
namespace {

constexpr int kMostAlike = 4;

struct State {
  // The program may change its environment.
  const std::string path = std::getenv("DEVSTATE_TRACE") ? std::getenv("DEVSTATE_TRACE") : "";
  std::map<std::string, int> counts;
  // The event of a forked child that has not written it yet.
  std::string forked;
};

// Each byte outside ASCII becomes the surrogate that Python has for it, so the file stays UTF-8.
std::string Quoted(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    char escape[8] = {static_cast<char>(c)};
    if (c == '"' || c == '\\' || c < 0x20 || c >= 0x80) {
      std::snprintf(escape, sizeof escape, "\\u%04x", c < 0x80 ? c : 0xdc00U + c);
    }
    quoted += escape;
  }
  return quoted + "\"";
}

std::string Joined(const Fields& fields) {
  std::string text;
  for (const Field& field : fields) {
    text += field.json;
  }
  return text;
}

std::string Line(const char* event, const Fields& fields, const Fields& place) {
  const Fields who = {{"pid", getpid()}, {"thread", syscall(SYS_gettid)}};
  return "{\"event\":" + Quoted(event) + Joined(who) + Joined(fields) + Joined(place) + "}\n";
}

}  // namespace

Field::Field(const char* name, const std::string& text)
    : json("," + Quoted(name) + ":" + Quoted(text)) {}

Field::Field(const char* name, long number)
    : json("," + Quoted(name) + ":" + std::to_string(number)) {}

void Write(const char* event, const Fields& fields, const Fields& place) {
  const std::lock_guard<std::mutex> lock(Memory());
  auto& state = Lasting<State>();
  const std::string lines = state.forked + Line(event, fields, place);
  state.forked.clear();
  // Events are few, and a program may close descriptors that it did not open. One write keeps the
  // line whole among other processes' lines, and when this process is killed.
  const int file = open(state.path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const bool outlives_watch = file < 0 && errno == ENOENT;
  if (!outlives_watch &&
      (file < 0 || write(file, lines.data(), lines.size()) != static_cast<ssize_t>(lines.size()))) {
    std::perror("devstate: an event is missing from the trace");
    // This tells the runner, and needs no space and no descriptor.
    if (struct stat status = {}; stat(state.path.c_str(), &status) == 0) {
      chmod(state.path.c_str(), status.st_mode | S_ISVTX);
    }
  }
  if (file >= 0) {
    close(file);
  }
}

bool IsRare(const char* event, const Fields& fields) {
  const std::lock_guard<std::mutex> lock(Memory());
  int& count = Lasting<State>().counts[event + Joined(fields)];
  return count < kMostAlike && ++count > 0;
}

void Note(const char* event, const Fields& fields) {
  if (IsRare(event, fields)) {
    Write(event, fields, Place());
  }
}

void BeginChild(const Fields& place_of_fork) {
  Lasting<State>().counts.clear();
  Lasting<State>().forked = Line("forked", {{"parent", getppid()}}, place_of_fork);
}

}  // namespace watch
