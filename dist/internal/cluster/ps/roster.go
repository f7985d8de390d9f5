package ps

import (
	"cmp"
	"net"
	"slices"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
)

const (
	// A rate is taken over rateSamples samples, and so over the last five seconds.
	sampleEvery = 500 * time.Millisecond
	rateSamples = 11
	// maxMembers is the size beyond which a roster forgets a node that leaves.
	maxMembers = 4096
)

// A roster remembers the nodes that a server has met, and how fast they go. Its
// clock is the server's tick, so that a step never reads the time.
type roster struct {
	now       time.Duration
	sampledAt time.Duration
	stepRate  rateMeter
	members   []*member // The chief comes first, then the workers in order, then evaluators.
}

// A member is a node, over all of its sessions and restarts.
type member struct {
	role         pb.Role
	worker       int32
	host         string
	sessions     int // The number that are open.
	heardAt      time.Duration
	batches      int64
	batchRate    rateMeter
	networkShare float32 // It is 0 if the node has not said.
}

// A rateMeter holds the recent values of a counter, oldest first.
type rateMeter []sample

type sample struct {
	at    time.Duration
	count int64
}

func (m *rateMeter) add(at time.Duration, count int64) {
	if len(*m) == rateSamples {
		*m = (*m)[1:]
	}
	*m = append(*m, sample{at: at, count: count})
}

// perSecond returns the rate from the oldest sample to the present count.
func (m rateMeter) perSecond(now time.Duration, count int64) float64 {
	if len(m) == 0 || now == m[0].at {
		return 0
	}
	oldest := m[0]
	return float64(count-oldest.count) / (now - oldest.at).Seconds()
}

// tick is given the shard's global step.
func (r *roster) tick(elapsed time.Duration, step int64) {
	r.now += elapsed
	if r.now-r.sampledAt < sampleEvery {
		return
	}
	r.sampledAt = r.now
	r.stepRate.add(r.now, step)
	for _, m := range r.members {
		m.batchRate.add(r.now, m.batches)
	}
}

// restart forgets the rate of steps, since a restored checkpoint makes the step jump.
func (r *roster) restart(step int64) {
	r.stepRate = nil
	r.stepRate.add(r.now, step)
}

// join records a new session, and returns its node.
func (r *roster) join(hello *pb.Hello, from net.Addr) *member {
	i, known := slices.BinarySearchFunc(r.members, hello, compareMember)
	if !known {
		added := &member{role: hello.Role, worker: hello.Worker}
		added.batchRate.add(r.now, 0)
		r.members = slices.Insert(r.members, i, added)
	}
	m := r.members[i]
	m.sessions++
	if address, ok := from.(*net.TCPAddr); ok {
		m.host = address.IP.String()
	}
	return m
}

var roleOrder = map[pb.Role]int{
	pb.Role_ROLE_CHIEF:     0,
	pb.Role_ROLE_WORKER:    1,
	pb.Role_ROLE_EVALUATOR: 2,
}

// compareMember gives the order of a roster's members.
func compareMember(m *member, hello *pb.Hello) int {
	if m.role != hello.Role {
		return cmp.Compare(roleOrder[m.role], roleOrder[hello.Role])
	}
	return cmp.Compare(m.worker, hello.Worker)
}

// heard records a message from a node. push is nil unless that was a gradient.
func (r *roster) heard(m *member, push *pb.Push) {
	m.heardAt = r.now
	if push == nil {
		return
	}
	m.batches++
	if push.NetworkShare >= 0 && push.NetworkShare <= 1 {
		m.networkShare = push.NetworkShare
	}
}

// leave records the end of one of a node's sessions.
func (r *roster) leave(m *member) {
	m.sessions--
	if m.sessions == 0 && len(r.members) > maxMembers {
		r.members = slices.DeleteFunc(r.members, func(other *member) bool { return other == m })
	}
}

// describe adds the rates and the members to the shard's description.
func (r *roster) describe(d *pb.Description) {
	d.StepsPerSecond = r.stepRate.perSecond(r.now, d.Status.Step)
	for _, m := range r.members {
		d.Members = append(d.Members, &pb.Member{
			Role:             m.role,
			Worker:           m.worker,
			Host:             m.host,
			Connected:        m.sessions > 0,
			Batches:          m.batches,
			BatchesPerSecond: m.batchRate.perSecond(r.now, m.batches),
			NetworkShare:     m.networkShare,
			SilentSeconds:    (r.now - m.heardAt).Seconds(),
		})
	}
}
