#include "module.h"

#include <sstream>

#include "rules.h"

namespace {

// Returns null for an unknown opcode.
Rule find_rule(const std::string& opcode) {
  auto tables = {&kIntegerRules, &kBitRules, &kPredicateRules, &kFloatRules, &kMemoryRules, &kControlRules, &kWarpRules};
  for (const Rules* rules : tables) {
    auto found = rules->find(opcode);
    if (found != rules->end()) return found->second;
  }
  return opcode[0] == 'U' ? find_rule(opcode.substr(1)) : nullptr;
}

Instruction decode_instruction(Decoder in) {
  Rule rule = find_rule(in.opcode);
  if (!rule) in.refuse("unknown instruction");
  Action action = rule(in);
  in.finish();
  return {in.guard, action, in.opcode == "FFMA", in.opcode == "LDS" || in.opcode == "STS", in.text};
}

}  // namespace

Module::Module(const std::string& folder) : cubin(folder + "/kernels.cubin"), listing_(read_file(folder + "/kernels.sass")) {}

std::optional<Kernel> Module::decode(const std::string& name) const {
  const std::string heading = "Function : ";
  size_t begin = listing_.find(heading + name + "\n");
  if (begin == listing_.npos) return std::nullopt;
  size_t end = listing_.find(heading, begin + 1);

  Kernel kernel{name, {}, cubin.shared_begin(), cubin.shared_end(name)};
  std::istringstream lines(listing_.substr(begin, end - begin));
  for (std::string line; std::getline(lines, line);) {
    if (line.find(';') != line.npos) kernel.code.push_back(decode_instruction(Decoder(cubin, name, line)));
  }
  return kernel;
}
