// Reads one instruction as `cuobjdump -sass` prints it, such as
//
//   /*0c70*/  @!P0 FFMA.RM R7, -R15, c[0x0][0x184], R12 ;  /* 0x000061000f077a23 */
//
// That is its address, a guard, the opcode, modifiers, operands and the first half of its encoding.
// A rule takes the modifiers that it understands, and the operands in order. If any are left
// over, the instruction is unknown.
#pragma once

#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "cubin.h"
#include "operands.h"

class Decoder {
 public:
  Decoder(const Cubin& cubin, const std::string& kernel, const std::string& line);

  const Cubin& cubin;
  const std::string& kernel;
  std::string text;  // with its address, for messages
  std::string opcode;
  Predicate guard;
  u32 location;
  u32 immediate;  // the bits in which an instruction keeps an immediate operand

  bool text_has(std::string_view part) const { return text.find(part) != text.npos; }
  [[noreturn]] void refuse(const std::string& why) const;
  // Refuses the instruction if a modifier or an operand has not been taken.
  void finish() const;

  // Takes a modifier, if the instruction has it.
  bool has(std::string_view modifier);
  // Takes the first of the modifiers that the instruction has, and returns it. Returns "" if it has none.
  std::string_view choice(std::initializer_list<std::string_view> modifiers);
  // Like choice, but refuses an instruction that has none.
  std::string_view require(std::initializer_list<std::string_view> modifiers);

  size_t operands_left() const { return operands_.size(); }
  bool predicate_is_next() const;
  // Like choice, for a modifier of the next operand.
  std::string_view suffix(std::initializer_list<std::string_view> modifiers);

  // Each of these takes the next operand.
  std::string operand();
  void expect(std::string_view operand);
  Word word();
  Addend addend() { return {word()}; }
  Pair pair();
  Float real(bool flush);
  Pair real64();
  Predicate predicate();
  Predicate predicate_or(Predicate absent) { return predicate_is_next() ? predicate() : absent; }
  i64 number();
  Address global_address();
  Address narrow_address();  // of shared or local memory
  Address constant_address(u32& bank);
  ToWord to_word();
  ToPair to_pair() { return {to_word().index}; }
  ToFloat to_float(bool flush) { return {to_word().index, flush}; }
  ToPredicate to_predicate();
  ToPredicate optional_to_predicate() { return predicate_is_next() ? to_predicate() : ToPredicate{}; }

 private:
  i64 parse_number(const std::string& text) const;
  u32 parse_register(const std::string& text) const;
  Predicate parse_predicate(std::string text) const;
  Word parse_word(const std::string& text, u32 part = 0) const;
  Address parse_address(const std::string& text, bool wide) const;

  std::vector<std::string> modifiers_;
  std::deque<std::string> operands_;
};
