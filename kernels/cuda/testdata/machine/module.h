// The kernels that scripts/machine-code.sh has taken from the fatbin, in the folder SASS_FOLDER.
#pragma once

#include <optional>
#include <string>

#include "cubin.h"
#include "warp.h"

class Module {
 public:
  explicit Module(const std::string& folder);

  // Decodes all the instructions of a kernel, and stops the process if one is unknown. Returns
  // nothing if there is no such kernel.
  std::optional<Kernel> decode(const std::string& name) const;

  const Cubin cubin;

 private:
  const std::string listing_;  // from cuobjdump -sass
};
