package cuda

import "fmt"

func ExampleOpen() {
	device, err := Open("0")
	if err != nil {
		fmt.Println("training on the CPU:", err)
		return
	}
	fmt.Println(device.Name(), device.Close())
}
