#include "cubin.h"

#include <elf.h>

#include <fstream>
#include <sstream>

#include "warp.h"

namespace {

template <typename T>
T value_at(const std::string& bytes, size_t offset) {
  if (offset + sizeof(T) > bytes.size()) stop("the cubin is cut short");
  T value;
  memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// A kernel's .nv.info section is a list of attributes. `cuobjdump -elf` prints them.
struct AttributeHeader {
  u8 format;
  u8 name;
  uint16_t bytes;
};

constexpr u8 kFormatWithBody = 4;
constexpr u8 kParameterBank = 0x0a;  // EIATTR_PARAM_CBANK
constexpr u8 kParameterInfo = 0x17;  // EIATTR_KPARAM_INFO

struct ParameterInfo {
  u32 unused;
  uint16_t ordinal;
  uint16_t offset;
  u32 flags : 18;
  u32 bytes : 14;
};

}  // namespace

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) stop("cannot read " + path);
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

Cubin::Cubin(const std::string& path) {
  std::string file = read_file(path);
  auto elf = value_at<Elf64_Ehdr>(file, 0);
  auto header = [&](u32 i) { return value_at<Elf64_Shdr>(file, elf.e_shoff + i * sizeof(Elf64_Shdr)); };
  std::vector<std::string> names;
  for (u32 i = 0; i < elf.e_shnum; i++) {
    Elf64_Shdr h = header(i);
    names.push_back(&file.at(header(elf.e_shstrndx).sh_offset + h.sh_name));
    sections_[names.back()] = h.sh_type == SHT_NOBITS ? std::string(h.sh_size, 0) : file.substr(h.sh_offset, h.sh_size);
  }
  link_variables(names);
}

// Constant bank 4 holds the addresses of device variables. Like the driver, this fills them in.
void Cubin::link_variables(const std::vector<std::string>& names) {
  bool has_addends = sections_.count(".rela.nv.constant4");
  const std::string& relocations = section(has_addends ? ".rela.nv.constant4" : ".rel.nv.constant4");
  for (size_t at = 0; at < relocations.size(); at += has_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel)) {
    auto relocation = value_at<Elf64_Rel>(relocations, at);
    i64 addend = has_addends ? value_at<Elf64_Rela>(relocations, at).r_addend : 0;
    auto symbol = value_at<Elf64_Sym>(section(".symtab"), ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym));
    const char* address = section(names.at(symbol.st_shndx)).data() + symbol.st_value + addend;
    memcpy(&sections_[".nv.constant4"].at(relocation.r_offset), &address, sizeof address);
  }
}

const std::string& Cubin::section(const std::string& name) const {
  static const std::string empty;
  auto found = sections_.find(name);
  return found == sections_.end() ? empty : found->second;
}

std::vector<Parameter> Cubin::parameters(const std::string& kernel) const {
  const std::string& attributes = section(".nv.info." + kernel);
  std::vector<Parameter> found;
  u32 first_offset = 0;
  for (size_t at = 0; at < attributes.size();) {
    auto header = value_at<AttributeHeader>(attributes, at);
    at += sizeof header;
    if (header.format != kFormatWithBody) continue;
    if (header.name == kParameterBank) first_offset = value_at<uint16_t>(attributes, at + 4);
    if (header.name == kParameterInfo) {
      auto info = value_at<ParameterInfo>(attributes, at);
      if (found.size() <= info.ordinal) found.resize(info.ordinal + 1);
      found[info.ordinal] = {info.offset, info.bytes};
    }
    at += header.bytes;
  }
  for (Parameter& parameter : found) parameter.offset += first_offset;
  return found;
}

// From sm_90 on, the first KiB of shared memory is the system's.
u32 Cubin::shared_begin() const { return sections_.count(".nv.shared.reserved.0") ? 1024 : 0; }

u32 Cubin::shared_end(const std::string& kernel) const { return section(".nv.shared." + kernel).size(); }

// Bank 2 is a kernel's own, and the others belong to the whole module.
const std::string& Cubin::constant_bank(u32 bank, const std::string& kernel) const {
  return section(".nv.constant" + std::to_string(bank) + (bank == 2 ? "." + kernel : ""));
}

const std::string& Cubin::variables() const { return section(".nv.global.init"); }
