// Stands in for devstate/check.h in a standalone program, which takes only the parts that it uses.
// What is defined here also takes the place of its namesake elsewhere in the harness. The
// conditions are traits of the program, which prelude.py works out.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <future>
#include <iostream>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#if PLAIN
#if DRIVER_STATUS
inline std::ostream& operator<<(std::ostream& out, CUresult status) {
  const char* name = nullptr;
  return cuGetErrorName(status, &name) == CUDA_SUCCESS ? out << name : out << +status;
}
#endif

#if RUNTIME_STATUS
// cudaGetErrorName starts the driver, so it is asked only once a call has failed.

inline std::ostream& operator<<(std::ostream& out, cudaError_t status) {
  return out << (status == cudaSuccess ? "cudaSuccess" : cudaGetErrorName(status));
}
#endif

#if COMPARES_LISTS
template <class T>
std::ostream& operator<<(std::ostream& out, const std::vector<T>& list) {
  return out << "a list of " << list.size();
}
#endif

#if MEMORY_TYPE
inline std::ostream& operator<<(std::ostream& out, cudaMemoryType type) {
  const char* names[] = {"Unregistered", "Host", "Device", "Managed"};
  return type < 4 ? out << "cudaMemoryType" << names[type] : out << +type;
}
#endif

#if CAPTURE_STATUS
inline std::ostream& operator<<(std::ostream& out, cudaStreamCaptureStatus status) {
  const char* names[] = {"None", "Active", "Invalidated"};
  return status < 3 ? out << "cudaStreamCaptureStatus" << names[status] : out << +status;
}
#endif
#else
#if ENUMERATORS
// The compiler supplies the names: asking CUDA for one is a call that can change its state.
template <auto... kValues>
std::string SpeltOut() {
  return __PRETTY_FUNCTION__;
}

template <class Enum, int... kAll>
std::string EnumeratorOf(Enum value, std::integer_sequence<int, kAll...>) {
  const std::string all = SpeltOut<static_cast<Enum>(kAll)...>();
  std::istringstream names(all.substr(all.find_first_of("{<", all.find(" = ")) + 1));
  std::string name;
  for (int i = 0; i <= value; ++i) {
    names >> name;
  }
  return names ? name.substr(0, name.find_first_of(",}>")) : std::to_string(value);
}
#endif

#if DRIVER_STATUS
inline void PrintTo(CUresult value, std::ostream* out) {
  *out << EnumeratorOf(value, std::make_integer_sequence<int, 1000>());
}
#endif

#if RUNTIME_STATUS
inline void PrintTo(cudaError_t value, std::ostream* out) {
  *out << EnumeratorOf(value, std::make_integer_sequence<int, 1000>());
}
#endif

#if MEMORY_TYPE
inline void PrintTo(cudaMemoryType value, std::ostream* out) {
  *out << EnumeratorOf(value, std::make_integer_sequence<int, 4>());
}
#endif

#if CAPTURE_STATUS
inline void PrintTo(cudaStreamCaptureStatus value, std::ostream* out) {
  *out << EnumeratorOf(value, std::make_integer_sequence<int, 4>());
}
#endif

template <class T>
void PrintTo(const T& value, std::ostream* out) {
  if constexpr (std::is_enum_v<T>) {
    *out << static_cast<long long>(value);
  } else if constexpr (std::is_scalar_v<T> || std::is_convertible_v<T, std::string>) {
    *out << std::boolalpha << value;
  } else {
    *out << "(an object)";
  }
}

template <class T>
std::string Printed(const T& value) {
  std::ostringstream text;
  PrintTo(value, &text);
  return text.str();
}
#endif

#if PLAIN
inline void RequireOk(const char* call, int status) {
  if (status == 0) return;
  std::cout << "set-up failed: " << call << " gave " << status << std::endl;
  std::_Exit(3);
}
#else
template <class Status>
void RequireOk(const char* call, Status status) {
  if (!(status == Status{})) {
    std::cout << "set-up failed: " << call << " gave " << Printed(status) << std::endl;
    std::_Exit(3);
  }
}
#endif
#define REQUIRE_OK(...) RequireOk(#__VA_ARGS__, __VA_ARGS__)
#define REQUIRE(...) RequireOk(#__VA_ARGS__, (__VA_ARGS__) ? 0 : -1)

[[noreturn]] inline void NotRun(const std::string& reason) {
  std::cout << "not run: " << reason << std::endl;
  std::_Exit(3);
}

template <class T>
T Observe(const std::string& name, T value) {
  std::cout << "reading: " << name << " = " << std::boolalpha << Printed(value) << std::endl;
  return value;
}

template <class Status>
std::string StatusName(Status status) {
  std::ostringstream text;
  text << Printed(status);
  return text.str();
}

template <class T>
T ObserveHardware(const std::string& name, T value) {
  return Observe(name + " [hardware]", value);
}

inline void RecordCost(const std::string& name, const char* unit, long long amount) {
  std::cout << "cost: " << name << " = " << amount << " " << unit << std::endl;
}

#if FORKS
// Shared with forked children, whose checks count too.
inline bool& any_violated = *static_cast<bool*>(
    mmap(nullptr, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
#else
inline bool any_violated = false;
#endif

template <class Relation, class Seen, class Promised = Seen>
void Expect(const char* text, const Seen& seen, const Promised& promised = {}) {
  const bool held = Relation()(seen, promised);
  any_violated |= !held;
  std::cout << (held ? "held: " : "violated: ") << text << " is " << Printed(seen) << std::endl;
}
#define EXPECT_EQ(a, b) Expect<std::equal_to<>>(#a, a, b)
#define EXPECT_NE(a, b) Expect<std::not_equal_to<>>(#a, a, b)
#define EXPECT_LT(a, b) Expect<std::less<>>(#a, a, b)
#define EXPECT_LE(a, b) Expect<std::less_equal<>>(#a, a, b)
#define EXPECT_GT(a, b) Expect<std::greater<>>(#a, a, b)
#define EXPECT_GE(a, b) Expect<std::greater_equal<>>(#a, a, b)
#define EXPECT_TRUE(...) Expect<std::equal_to<>>(#__VA_ARGS__, !!(__VA_ARGS__), true)
#define EXPECT_FALSE(...) Expect<std::equal_to<>>(#__VA_ARGS__, !!(__VA_ARGS__), false)
#define EXPECT_OK(...) Expect<std::equal_to<>>(#__VA_ARGS__, __VA_ARGS__)
#define EXPECT_FAILS(...) Expect<std::not_equal_to<>>(#__VA_ARGS__, __VA_ARGS__)

#if !(ARRAYS)
#define EXPECT_DATA(a, b) Expect<std::equal_to<>>(#a, +(a), b)
#endif

namespace internal {

struct Site {
  const char* text;
  const char* file;
  int line;
};

inline void RecordDataCheck(const Site& site, bool held, const std::string& expected,
                            const std::string& seen) {
  any_violated |= !held;
  std::cout << (held ? "held: " : "violated: ") << site.text << " is "
            << (held ? "right" : seen + "; promised: " + expected) << std::endl;
}

}  // namespace internal

template <class Step>
auto OnNewThread(Step step) {
  return std::async(std::launch::async, step).get();
}

#if !(GRIDS)
template <class... Types>
cudaError_t Launch(void (*kernel)(Types...), cudaStream_t stream, std::decay_t<Types>... values) {
  void* pointers[] = {&values..., nullptr};
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), 1, 1, pointers, 0, stream);
}
#endif

#if !(CHILDREN)
template <class Step>
auto InForkedChild(Step step) {
  using Result = decltype(step());
  auto* result = static_cast<Result*>(
      mmap(nullptr, 1 << 16, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t child = fork();
  if (child == 0) {
    if constexpr (std::is_void_v<Result>) {
      step();
    } else {
      new (result) Result(step());
    }
    _exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  if constexpr (!std::is_void_v<Result>) {
    return *result;
  }
}
#endif

template <class Rows>
auto RowNamed(const std::string& name, const Rows& rows) {
  for (const auto& row : rows) {
    if (name == row.name) {
      return row;
    }
  }
  NotRun("this toolkit cannot express " + name);
}

#if KNOWN_GPU_COUNT
inline int GivenGpuCount() { return NUMBER_OF_GPUS; }
#endif

// Where the device's UUID stands in DEVSTATE_GPUS, or -1.
inline int GivenPositionOf(int ordinal) {
  CUdevice device = 0;
  CUuuid uuid{};
  REQUIRE_OK(cuInit(0));
  REQUIRE_OK(cuDeviceGet(&device, ordinal));
  REQUIRE_OK(cuDeviceGetUuid_v2(&uuid, device));
  std::ostringstream text;
  for (int i = 0; i < 16; ++i) {
    text << (i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "") << std::hex
         << (uuid.bytes[i] >> 4 & 15) << (uuid.bytes[i] & 15);
  }
  const char* given = std::getenv("DEVSTATE_GPUS");
  const char* found = given ? std::strstr(given, text.str().c_str()) : nullptr;
  return found ? std::count(given, found, ',') : -1;
}

inline void EndSharing() {}

inline std::vector<std::string> CasesOfThisProcess() { return {ID_OF_THE_CASE}; }
