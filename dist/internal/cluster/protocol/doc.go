// Package protocol is the cluster's logic, as two state machines with no I/O, clock or
// goroutine. Shard is a parameter server, and Node is a worker, a chief or an evaluator.
// A driver gives a machine its messages and the time that has passed, and carries out
// what the machine asks for. The gRPC drivers and the fault simulator run the same two
// machines. docs/protocol.md defines the terms and shows the messages.
//
// A driver may have a shard's store do its arithmetic in the background. The shard then
// hands out vectors that are still being written, and learns of a divergence a little later.
//
// In both machines becomeX enters state X, and stepX does whatever is due in that state.
// The current state's step function runs after every message and every tick.
//
// A Node's states are in node_states.go:
//
//	   +--> starting --> initializing      (only a chief, if the shards need weights)
//	   |                      |
//	joining ------------------+--> fetchingFrozen --> joined --> training
//	   ^                                                            |
//	   +------------ a session breaks, or the generation changes ---+
//
//	any of those --> finished --> leaving --> exited
//	      |                          ^
//	      +-- an error or a signal --+
//
// A Shard's states are in shard_states.go. Only ps 0 is ever holding or ended:
//
//	empty --> training <--> holding
//	             |             |
//	             +--> ended <--+
//	                    |
//	                    +--> released
//
//	any but released --> failed
package protocol
