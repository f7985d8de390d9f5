// Compiles the kernels for the CPU, and runs their blocks one after another.
#include <cstring>
#include <map>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "intrinsics.h"
#include "standin.h"
#include "threads.h"

namespace {

std::map<std::string, Binder>& registry() {
  static std::map<std::string, Binder> kernels;
  return kernels;
}

template <typename... Args, size_t... I>
Call capture(void (*kernel)(Args...), void** arguments, std::index_sequence<I...>) {
  std::tuple<Args...> copied{*static_cast<Args*>(arguments[I])...};
  Call call{[=] { std::apply(kernel, copied); }, {}};
  auto note = [&](auto value) {
    if constexpr (std::is_pointer_v<decltype(value)>) call.pointers.push_back((const void*)value);
  };
  (note(std::get<I>(copied)), ...);
  return call;
}

template <typename... Args>
Call capture(void (*kernel)(Args...), void** arguments) {
  return capture(kernel, arguments, std::index_sequence_for<Args...>{});
}

#define KERNEL(name, ...)                                                                            \
  void name(__VA_ARGS__);                                                                            \
  const Binder bind_##name = registry()[#name] = [](void** arguments) { return capture(name, arguments); }; \
  void name(__VA_ARGS__)

#include "kernels.cu"  // scripts/standin.sh writes it

}  // namespace

extern char __start_standin_shared[], __stop_standin_shared[];

const unsigned kMaxThreads = kThreads;

const Binder* find_kernel(const char* name) {
  auto found = registry().find(name);
  return found == registry().end() ? nullptr : &found->second;
}

bool run_grid(const Call& call, unsigned blocks, unsigned threads) {
  gridDim = {blocks, 1, 1};
  blockDim = {threads, 1, 1};
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
    memset(__start_standin_shared, 0xff, __stop_standin_shared - __start_standin_shared);  // NaN
    if (!run_block(call)) return false;
  }
  return true;
}
