// A cubin is an ELF file with the kernels of one architecture. This reads all of it but the instructions.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lanes.h"

// Constant bank 0 holds a launch's sizes and then its parameters, which may take 4 KiB.
constexpr u32 kParameterBankBytes = 0x210 + 4096;

struct Parameter {
  u32 offset;  // in constant bank 0
  u32 bytes;
};

class Cubin {
 public:
  explicit Cubin(const std::string& path);

  std::vector<Parameter> parameters(const std::string& kernel) const;
  u32 shared_begin() const;
  u32 shared_end(const std::string& kernel) const;
  // The contents of any constant bank but 0.
  const std::string& constant_bank(u32 bank, const std::string& kernel) const;
  // The initial values of device variables, such as the tables of the mathematical functions.
  const std::string& variables() const;

 private:
  // A section that the file lacks is empty.
  const std::string& section(const std::string& name) const;
  void link_variables(const std::vector<std::string>& names);

  std::map<std::string, std::string> sections_;
};

std::string read_file(const std::string& path);
