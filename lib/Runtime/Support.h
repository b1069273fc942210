// Small helpers that the runtime's files share.

#ifndef TILE_LIB_RUNTIME_SUPPORT_H
#define TILE_LIB_RUNTIME_SUPPORT_H

#include "tile/Runtime/Device.h"

#include <sstream>
#include <string_view>

namespace mlir::tile::runtime {

/// Throws an `Error` whose message is `parts`, one after the other.
template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(message.str());
}

/// The characters in a `digest`.
constexpr size_t kDigestLength = 32;

/// The 128-bit FNV-1a hash of `bytes`, in hexadecimal. It detects accidents, not tampering.
inline std::string digest(std::string_view bytes) {
  using Word = unsigned __int128;
  constexpr Word kPrime = (Word(1) << 88) + 0x13b;
  Word hash = Word(0x6c62272e07bb0142) << 64 | 0x62b821756295c58d;
  for (unsigned char byte : bytes)
    hash = (hash ^ byte) * kPrime;
  std::string text(kDigestLength, '0');
  for (auto digit = text.rbegin(); digit != text.rend(); ++digit, hash >>= 4)
    *digit = "0123456789abcdef"[hash & 15];
  return text;
}

/// Calls a function when it goes out of scope.
template <typename Function>
class Finally {
public:
  explicit Finally(Function function) : function(function) {}
  Finally(const Finally &) = delete;
  ~Finally() { function(); }

private:
  Function function;
};

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_SUPPORT_H
