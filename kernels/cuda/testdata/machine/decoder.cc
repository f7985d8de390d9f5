#include "decoder.h"

#include <algorithm>

#include "warp.h"

namespace {

// Splits at any of the separators, and leaves out empty parts.
std::vector<std::string> split(const std::string& text, const char* separators) {
  std::vector<std::string> parts;
  for (size_t begin = text.find_first_not_of(separators); begin != text.npos;) {
    size_t end = text.find_first_of(separators, begin);
    parts.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return parts;
}

bool remove_prefix(std::string& text, std::string_view prefix) {
  bool found = text.compare(0, prefix.size(), prefix) == 0;
  if (found) text.erase(0, prefix.size());
  return found;
}

bool remove_part(std::string& text, std::string_view part) {
  size_t at = text.find(part);
  if (at != text.npos) text.erase(at, part.size());
  return at != text.npos;
}

bool is_number(const std::string& text) { return isdigit(text[text[0] == '-']); }

}  // namespace

Decoder::Decoder(const Cubin& cubin, const std::string& kernel, const std::string& line) : cubin(cubin), kernel(kernel) {
  size_t semicolon = line.find(';');
  std::vector<std::string> words = split(line.substr(0, semicolon), " \t,");
  for (const std::string& word : words) text += (text.empty() ? "" : " ") + word;
  operands_.assign(words.begin(), words.end());
  for (std::string& operand : operands_) remove_part(operand, ".reuse");  // a hint for the register cache

  location = std::stoul(operand().substr(2), nullptr, 16);
  immediate = std::stoull(line.substr(line.find("0x", semicolon)), nullptr, 16) >> 32;
  if (remove_prefix(operands_.front(), "@")) guard = predicate();
  modifiers_ = split(operand(), ".");
  opcode = modifiers_.front();
  modifiers_.erase(modifiers_.begin());
}

void Decoder::refuse(const std::string& why) const { stop(why + ", in " + kernel + ", at " + text); }

void Decoder::finish() const {
  if (!modifiers_.empty()) refuse("unknown modifier " + modifiers_.front());
  if (!operands_.empty()) refuse("unknown operand " + operands_.front());
}

bool Decoder::has(std::string_view modifier) {
  auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::string_view Decoder::choice(std::initializer_list<std::string_view> modifiers) {
  for (std::string_view modifier : modifiers) {
    if (has(modifier)) return modifier;
  }
  return "";
}

std::string_view Decoder::require(std::initializer_list<std::string_view> modifiers) {
  std::string_view found = choice(modifiers);
  if (found.empty()) refuse("unknown modifier in place of " + std::string(*modifiers.begin()));
  return found;
}

bool Decoder::predicate_is_next() const {
  if (operands_.empty()) return false;
  std::string next = operands_.front();
  remove_prefix(next, "!");
  remove_prefix(next, "U");
  return next.size() == 2 && next[0] == 'P' && next != "PR";
}

std::string_view Decoder::suffix(std::initializer_list<std::string_view> modifiers) {
  for (std::string_view modifier : modifiers) {
    if (!operands_.empty() && remove_part(operands_.front(), "." + std::string(modifier))) return modifier;
  }
  return "";
}

std::string Decoder::operand() {
  if (operands_.empty()) refuse("too few operands");
  std::string next = operands_.front();
  operands_.pop_front();
  return next;
}

void Decoder::expect(std::string_view expected) {
  std::string next = operand();
  if (next != expected) refuse("unknown operand " + next);
}

i64 Decoder::parse_number(const std::string& text) const {
  char* end;
  i64 value = strtoll(text.c_str(), &end, 0);
  if (text.empty() || *end) refuse("unknown operand " + text);
  return value;
}

u32 Decoder::parse_register(const std::string& text) const {
  if (text == "RZ" || text == "URZ") return kDiscardedRegister;
  std::string digits = text;
  if (remove_prefix(digits, "R")) return parse_number(digits);
  if (remove_prefix(digits, "UR")) return kFirstUniform + parse_number(digits);
  if (remove_prefix(digits, "B")) return kFirstConvergence + parse_number(digits);
  refuse("unknown operand " + text);
}

// A 64-bit operand has the parts 0 and 1.
Word Decoder::parse_word(const std::string& text, u32 part) const {
  if (is_number(text)) return {Word::kImmediate, u32(parse_number(text) >> 32 * part)};
  if (text[0] != 'c') {
    u32 index = parse_register(text);
    return index == kDiscardedRegister ? Word{} : Word{Word::kRegister, index + part};
  }
  std::vector<std::string> fields = split(text, "[]");
  u32 bank = parse_number(fields.at(1));
  u32 offset = parse_number(fields.at(2)) + 4 * part;
  const std::string& constants = cubin.constant_bank(bank, kernel);
  if (offset + 4 > (bank == 0 ? kParameterBankBytes : constants.size())) refuse("outside the constant bank");
  if (bank == 0) return {Word::kParameter, offset};
  Word constant;
  memcpy(&constant.value, &constants[offset], 4);
  return constant;
}

Word Decoder::word() {
  std::string next = operand();
  bool negated = !is_number(next) && remove_prefix(next, "-");
  bool inverted = remove_prefix(next, "~");
  Word result = parse_word(next);
  result.flip = negated || inverted ? ~0u : 0;
  result.add = negated;
  return result;
}

Pair Decoder::pair() {
  std::string next = operand();
  bool negated = !is_number(next) && remove_prefix(next, "-");
  bool inverted = remove_prefix(next, "~");
  return {parse_word(next, 0), parse_word(next, 1), negated || inverted ? ~u64{0} : 0, negated};
}

Float Decoder::real(bool flush) {
  std::string next = operand();
  // The text of a NaN does not give its bits, so immediate values are taken from the encoding.
  bool is_special = next.find("INF") != next.npos || next.find("NAN") != next.npos;
  if (is_number(next) || is_special) return {{Word::kImmediate, immediate}, flush};
  bool negated = remove_prefix(next, "-");
  bool absolute = remove_prefix(next, "|") && remove_part(next, "|");
  Word result = parse_word(next);
  result.keep = absolute ? ~kSignBit : ~0u;
  result.flip = negated ? kSignBit : 0;
  return {result, flush};
}

// An immediate double has only its high word in the encoding.
Pair Decoder::real64() {
  std::string next = operand();
  if (is_number(next)) return {Word{}, Word{Word::kImmediate, immediate}};
  return {parse_word(next, 0), parse_word(next, 1)};
}

Predicate Decoder::parse_predicate(std::string text) const {
  bool negated = remove_prefix(text, "!");
  bool uniform = remove_prefix(text, "U");
  if (!remove_prefix(text, "P")) refuse("unknown operand " + text);
  if (text == "T") return {kTrue, negated};
  return {u32(parse_number(text)) + (uniform ? kFirstUniformPredicate : 0), negated};
}

Predicate Decoder::predicate() { return parse_predicate(operand()); }

i64 Decoder::number() { return parse_number(operand()); }

// Reads a sum such as R4.X4+UR5+0x10. In a wide address a register is a pair, unless it is marked U32.
Address Decoder::parse_address(const std::string& text, bool wide) const {
  Address address;
  for (std::string term : split(text, "[]+")) {
    if (is_number(term)) {
      address.offset += parse_number(term);
      continue;
    }
    for (u32 scale : {4, 8, 16}) {
      if (remove_part(term, ".X" + std::to_string(scale))) address.scale = scale;
    }
    bool is_pair = wide && !remove_part(term, ".U32");
    if (is_pair) remove_part(term, ".64");
    Pair& value = term[0] == 'U' ? address.base : address.index;
    value = {parse_word(term, 0), is_pair ? parse_word(term, 1) : Word{}};
  }
  return address;
}

Address Decoder::global_address() {
  std::string next = operand();
  // A descriptor, as in desc[UR4][R2.64], holds only a policy for the caches.
  if (remove_prefix(next, "desc[")) next.erase(0, next.find('['));
  return parse_address(next, true);
}

Address Decoder::narrow_address() { return parse_address(operand(), false); }

Address Decoder::constant_address(u32& bank) {
  std::vector<std::string> fields = split(operand(), "[]");
  bank = parse_number(fields.at(1));
  return parse_address(fields.at(2), false);
}

ToWord Decoder::to_word() { return {parse_register(operand())}; }

ToPredicate Decoder::to_predicate() {
  u32 index = predicate().index;
  return {index == kTrue ? kDiscardedPredicate : index};
}
