"""Which system headers a program includes, and which libraries they stand for. Pure."""

import re
from collections.abc import Iterable, Set

# A case may lean on a header that GoogleTest or an unused helper included, so the common ones go
# by the names that the program uses. Any other header is included wherever a source includes it.
_DECLARED_IN = {
    "<algorithm>": "std::all_of std::any_of std::copy std::count std::count_if std::equal"
    " std::fill std::fill_n std::find std::find_if std::max std::max_element std::min"
    " std::none_of std::reverse std::sort",
    "<array>": "std::array",
    "<atomic>": "std::atomic",
    "<chrono>": "std::chrono",
    "<condition_variable>": "std::condition_variable",
    "<csignal>": "kill raise std::raise std::signal SIGABRT SIGBUS SIGKILL SIGSEGV",
    "<cstdint>": "std::int32_t std::int64_t std::uint8_t std::uint32_t std::uint64_t"
    " std::intptr_t std::uintptr_t",
    "<cstdio>": "dprintf printf std::fflush std::printf std::snprintf std::sscanf stdout",
    "<cstdlib>": "free malloc setenv unsetenv std::abs std::aligned_alloc std::atexit std::atoi"
    " std::exit std::free std::getenv std::malloc std::strtoul",
    "<cstring>": "std::memcmp std::memcpy std::memset std::strcmp std::strlen std::strstr"
    " strncasecmp strnlen",
    "<filesystem>": "std::error_code std::filesystem",
    "<fstream>": "std::ifstream std::ofstream",
    "<dlfcn.h>": "dladdr dlclose dlerror dlinfo dlopen dlsym",
    "<functional>": "std::function std::hash std::ref",
    "<future>": "std::async std::future std::future_status std::launch std::packaged_task"
    " std::promise std::shared_future",
    "<initializer_list>": "std::initializer_list",
    # With what its strings need, which the C++ library of g++ includes for them.
    "<iostream>": "std::boolalpha std::cout std::endl std::hex std::ios std::ostream"
    " std::begin std::decay_t std::end std::equal_to std::getline std::greater std::greater_equal"
    " std::less std::less_equal std::move std::not_equal_to std::ptrdiff_t std::size std::size_t"
    " std::stoi std::string std::to_string std::_Exit",
    "<iterator>": "std::distance std::istreambuf_iterator",
    "<map>": "std::map",
    "<memory>": "std::make_shared std::make_unique std::shared_ptr std::unique_ptr",
    "<mutex>": "std::lock_guard std::mutex std::unique_lock",
    "<optional>": "std::nullopt std::optional",
    "<set>": "std::set",
    "<sstream>": "std::istringstream std::ostringstream",
    "<sys/mman.h>": "madvise memfd_create mincore mmap mprotect msync munmap",
    "<sys/socket.h>": "recv send shutdown socketpair",
    "<sys/syscall.h>": "syscall",
    "<sys/wait.h>": "waitpid",
    "<thread>": "std::this_thread std::thread",
    "<tuple>": "std::tie std::tuple",
    "<type_traits>": "std::invoke_result_t std::is_arithmetic_v std::is_convertible_v"
    " std::is_enum_v std::is_same_v std::is_scalar_v std::is_trivially_copyable_v std::is_void_v"
    " std::remove_const_t",
    "<typeinfo>": "typeid",
    "<unistd.h>": "_exit access alarm close dup dup2 execl execv fork ftruncate getpid getppid"
    " gettid getuid lseek pause pipe pread read readlink sleep syscall sysconf unlink usleep write",
    "<utility>": "std::declval std::exchange std::integer_sequence std::make_integer_sequence"
    " std::pair std::swap",
    "<vector>": "std::vector",
}
_LIBRARIES = {
    "<CL/cl.h>": ("OpenCL",),
    "<cublasLt.h>": ("cublasLt",),
    "<cublas_v2.h>": ("cublas",),
    "<cudnn.h>": ("cudnn",),
    "<cufft.h>": ("cufft",),
    "<cupti.h>": ("cupti",),
    "<curand.h>": ("curand",),
    "<cusolverDn.h>": ("cusolver",),
    "<cusparse.h>": ("cusparse",),
    "<dlfcn.h>": ("dl",),
    "<nccl.h>": ("nccl",),
    "<npps.h>": ("npps", "nppc"),
    "<nvJitLink.h>": ("nvJitLink",),
    "<nvrtc.h>": ("nvrtc",),
}


def spared(used: Set[str], included: Set[str]) -> Set[str]:
    """The headers that a program does without, unless it uses a name that is listed for them."""
    listed = {name for names in _DECLARED_IN.values() for name in names.split()}
    # Any of them could be the one that has a standard name which is not listed.
    unlisted = any(name.startswith("std::") for name in used - listed)
    headers = set() if unlisted else {*_DECLARED_IN, "<cstddef>", "<ostream>", "<string>"}
    if "<cuda_runtime.h>" in included:
        headers |= {"<cuda_runtime_api.h>", "<driver_types.h>"}
    if not any(re.match(r"cu[A-Z]|CU(?!DART)|cuuint", name) for name in used):
        headers.add("<cuda.h>")
    return headers


def needed_for(used: Set[str]) -> list[str]:
    return [header for header, names in _DECLARED_IN.items() if not used.isdisjoint(names.split())]


def libraries_of(headers: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for header in headers for name in _LIBRARIES.get(header, ())))
