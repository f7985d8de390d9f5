// Keeps a History for each place in memory that a launch has touched.
#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "lanes.h"

template <typename History>
class Shadow {
 public:
  struct Span {
    History *first, *past_last;

    History* begin() const { return first; }
    History* end() const { return past_last; }
  };

  // Returns the History of each part of an aligned access.
  INLINE Span at(u64 address, u32 bytes) {
    Page& page = page_of(address / kPageBytes);
    if (bytes < 4 && page.size() < kPageBytes) split_words(page);
    u32 shift = page.size() < kPageBytes ? 2 : 0;
    History* first = &page[address % kPageBytes >> shift];
    return {first, first + (bytes >> shift)};
  }

  void clear() {
    pages_.clear();
    std::fill(std::begin(recent_), std::end(recent_), Recent{});
  }

 private:
  static constexpr u32 kPageBytes = 1024;
  static constexpr u32 kRecent = 256;

  // A page has a History for each word until something smaller is accessed, and then one for each byte.
  using Page = std::vector<History>;

  struct Recent {
    u64 number;
    Page* page;
  };

  INLINE Page& page_of(u64 number) {
    Recent& recent = recent_[number % kRecent];
    if (!recent.page || recent.number != number) recent = {number, &pages_.try_emplace(number, kPageBytes / 4).first->second};
    return *recent.page;
  }

  static void split_words(Page& page) {
    Page bytes(kPageBytes);
    for (u32 i = 0; i < kPageBytes; i++) bytes[i] = page[i / 4];
    page.swap(bytes);
  }

  std::unordered_map<u64, Page> pages_;
  Recent recent_[kRecent] = {};
};
