package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// slowDown limits a host's cable, both ways, to a rate such as "20mbit".
func (n network) slowDown(host int, rate string) {
	const limit = "root tbf burst 32kbit latency 400ms rate "
	n.ip("netns exec %s tc qdisc add dev cable %s%s", n.space(host), limit, rate)
	n.ip("netns exec %s tc qdisc add dev port%d %s%s", n.space(0), host, limit, rate)
}

func TestLongAChiefBehindASlowLinkKeepsCheckpointing(t *testing.T) {
	for name, mode := range map[string]string{
		"async": "--checkpoint-secs 5",
		"sync":  "--checkpoint-secs 5 --replicas 2",
		"steps": "--checkpoint-secs 0 --checkpoint-steps 20",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, dir := newNetwork(t, "slow"+name, 2), scratch(t, "checkpoints")
			n.slowDown(1, "20mbit")
			// The wide model's 7.5 MB take 3 s each way.
			job := small() + " --hidden 1024,1024 --learning-rate 0.001 --steps 100000000 --ps-hosts 192.0.2.1:2222 " + mode + " --checkpoint-dir " + dir
			n.on(0, job, "--job ps")
			worker := n.on(0, job, "--job worker --index 1")
			chief := n.on(1, job, "--job worker")
			worker.reaches(1)
			eventually(t, "three checkpoints after the first", func() bool { return len(checkpoints(t, dir)) > 3 })

			signalledAt := worker.step()
			chief.signal(syscall.SIGTERM)
			chief.exits(143)
			require.GreaterOrEqual(t, newestStep(t, dir), signalledAt)
			require.NotContains(t, chief.stderr.String(), "WARN")
		})
	}
}

func TestLongAPSWhoseBytesArriveIsNotGivenUpOn(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, "trickle", 2)
	n.slowDown(1, "2mbit")
	// The weights are one chunk of 1 MB, which takes 4 s.
	job := small() + " --hidden 320 --steps 1 --ps-hosts 192.0.2.1:2222"
	n.on(0, job, "--job ps").says("listening")
	chief := n.on(1, job, "--job worker --timeout 3s").exits(0)
	require.Regexp(t, `mostly waits for the network share=\d+% try="--local-steps \d+ --compress int8"`, chief.stderr.String())
}
