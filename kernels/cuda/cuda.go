// Package cuda runs models on an NVIDIA GPU, with our own kernels. It needs a
// program built with the tag gpu, which scripts/build-gpu.sh does. Such a program
// needs only the driver at run time, and starts without one too.
package cuda

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/trainer/trainer/kernels"
)

// Open returns the GPU with that index or UUID, or if choice is empty the first.
//
// It narrows CUDA_VISIBLE_DEVICES to that GPU before the driver starts, so a
// process can use only one. If the variable is already set, as a scheduler does,
// the choice is made within its list.
func Open(choice string) (kernels.Device, error) { return open(choice) }

const visibleVariable = "CUDA_VISIBLE_DEVICES"

// narrow returns the one entry of CUDA_VISIBLE_DEVICES that the choice means.
func narrow(choice string) (string, error) {
	if choice == "" {
		choice = "0"
	}
	index, err := strconv.ParseUint(choice, 10, 31)
	isIndex := err == nil
	if !isIndex && !isUUID(choice) {
		return "", fmt.Errorf("%q is neither a GPU's index nor its UUID", choice)
	}
	list, limited := os.LookupEnv(visibleVariable)
	if !limited {
		return choice, nil
	}
	// As for the driver, the list ends at its first invalid entry.
	var visible []string
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if _, err := strconv.ParseUint(entry, 10, 31); err != nil && !isUUID(entry) {
			break
		}
		visible = append(visible, entry)
	}
	if isIndex && int(index) < len(visible) {
		return visible[index], nil
	}
	// A UUID may be shortened on either side.
	if i := slices.IndexFunc(visible, func(entry string) bool {
		return isUUID(entry) && (strings.HasPrefix(entry, choice) || strings.HasPrefix(choice, entry))
	}); i >= 0 {
		return visible[i], nil
	}
	return "", fmt.Errorf("no such device: %s=%q lists %d GPUs, and GPU %s is not among them", visibleVariable, list, len(visible), choice)
}

func isUUID(s string) bool { return strings.HasPrefix(s, "GPU-") || strings.HasPrefix(s, "MIG-") }
