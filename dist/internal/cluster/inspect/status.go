package inspect

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/reports"
)

// A Status is a job as ps 0 sees it, or else another ps. Its JSON is documented, and only grows.
type Status struct {
	State          string            `json:"state"`
	Reason         string            `json:"reason,omitempty"`
	GlobalStep     int64             `json:"global_step"`
	LastStep       int64             `json:"last_step"`
	StepsPerSecond float64           `json:"steps_per_second"`
	Checkpoint     *checkpointStatus `json:"checkpoint"`
	Servers        []serverStatus    `json:"ps"`
	Nodes          []nodeStatus      `json:"nodes"`
	// NetworkShare is the mean of the connected nodes' shares, or nil if none has given one.
	NetworkShare   *float64 `json:"network_share"`
	SuggestedFlags string   `json:"suggested_flags,omitempty"`

	fromFirstPS bool // only ps 0 knows of checkpoints
}

type checkpointStatus struct {
	Step       int64   `json:"step"`
	AgeSeconds float64 `json:"age_seconds"`
}

type serverStatus struct {
	Index      int    `json:"index"`
	Address    string `json:"address"`
	GlobalStep int64  `json:"global_step"`
	Error      string `json:"error,omitempty"`
}

type nodeStatus struct {
	Name               string  `json:"name"`
	Chief              bool    `json:"chief"`
	Host               string  `json:"host"`
	Connected          bool    `json:"connected"`
	Batches            int64   `json:"batches"`
	BatchesPerSecond   float64 `json:"batches_per_second"`
	LastContactSeconds float64 `json:"last_contact_seconds"`
	NetworkShare       float32 `json:"network_share,omitempty"`
}

// The values of Status.State.
const (
	unreachable = "unreachable"
	waiting     = "waiting"
	training    = "training"
	stopping    = "stopping"
	finishing   = "finishing"
	finished    = "finished"
	failed      = "failed"
)

// Ask asks every server at once.
func Ask(ctx context.Context, addresses []string, config *tls.Config) Status {
	s := Status{
		State:   unreachable,
		Servers: make([]serverStatus, len(addresses)),
		Nodes:   []nodeStatus{}, // so that its JSON is a list, and not null
	}
	descriptions := make([]*pb.Description, len(addresses))
	var all sync.WaitGroup
	for i, address := range addresses {
		all.Go(func() {
			d, err := describe(ctx, address, config)
			if err != nil {
				s.Servers[i] = serverStatus{Index: i, Address: address, Error: err.Error()}
				return
			}
			descriptions[i] = d
			s.Servers[i] = serverStatus{Index: int(d.Shard), Address: address, GlobalStep: d.Status.GetStep()}
		})
	}
	all.Wait()
	best := bestDescription(descriptions)
	if best != nil {
		s.describeJob(best)
	}
	return s
}

func describe(ctx context.Context, address string, config *tls.Config) (*pb.Description, error) {
	s, err := Open(address, config)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Describe(ctx)
}

// bestDescription returns that of ps 0, or else the first that is not nil.
func bestDescription(descriptions []*pb.Description) *pb.Description {
	for _, d := range descriptions {
		if d != nil && d.Shard == 0 {
			return d
		}
	}
	return cmp.Or(descriptions...)
}

func (s *Status) describeJob(d *pb.Description) {
	s.fromFirstPS = d.Shard == 0
	s.State = stateOf(d.Status)
	s.Reason = d.Status.GetReason()
	s.GlobalStep = d.Status.GetStep()
	s.LastStep = d.Status.GetJob().GetSteps()
	s.StepsPerSecond = d.StepsPerSecond
	if d.Checkpoint != nil {
		s.Checkpoint = &checkpointStatus{Step: d.Checkpoint.Step, AgeSeconds: d.CheckpointAgeSeconds}
	}
	for _, member := range d.Members {
		s.Nodes = append(s.Nodes, nodeStatus{
			Name:               member.Name(),
			Chief:              member.Role == pb.Role_ROLE_CHIEF,
			Host:               member.Host,
			Connected:          member.Connected,
			Batches:            member.Batches,
			BatchesPerSecond:   member.BatchesPerSecond,
			LastContactSeconds: member.SilentSeconds,
			NetworkShare:       member.NetworkShare,
		})
	}
	s.describeNetwork(d.Status.GetJob())
}

func (s *Status) describeNetwork(job *pb.Job) {
	var sum, count float64
	for _, node := range s.Nodes {
		if node.Connected && node.NetworkShare > 0 {
			sum += float64(node.NetworkShare)
			count++
		}
	}
	if count == 0 {
		return
	}
	s.NetworkShare = new(sum / count)
	if len(job.GetTables()) > 0 {
		return // Such a job cannot have the flags that send less.
	}
	compression := optim.Compression(job.GetCompression())
	s.SuggestedFlags = reports.SuggestFlags(*s.NetworkShare, int(job.GetLocalSteps()), compression)
}

func stateOf(s *pb.Status) string {
	switch {
	case s.GetPhase() == pb.Phase_PHASE_FAILED:
		return failed
	case s.GetPhase() == pb.Phase_PHASE_RELEASED:
		return finished
	case s.GetStopping():
		return stopping
	case s.GetGeneration() == 0:
		return waiting
	case s.GetEnded():
		return finishing
	default:
		return training
	}
}

// Err says that the job has failed, or that a ps did not answer.
func (s Status) Err() error {
	if s.State == failed {
		return fmt.Errorf("the job failed: %s", s.Reason)
	}
	for _, ps := range s.Servers {
		if ps.Error != "" {
			return fmt.Errorf("cannot reach ps %d at %s: %s", ps.Index, ps.Address, ps.Error)
		}
	}
	return nil
}

// String lays the status out for people. It is empty if no ps answered.
func (s Status) String() string {
	if s.State == unreachable {
		return ""
	}
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format+"\n", args...) }
	row("state\t%s", s.State)
	if s.LastStep > 0 {
		row("step\t%d of %d", s.GlobalStep, s.LastStep)
		row("rate\t%.1f steps/s", s.StepsPerSecond)
	}
	if s.NetworkShare != nil {
		row("network\t%s of the workers' time", reports.Percent(*s.NetworkShare))
	}
	if s.SuggestedFlags != "" {
		row("try\t%s", s.SuggestedFlags)
	}
	switch {
	case s.Checkpoint != nil:
		row("checkpoint\tstep %d, %s", s.Checkpoint.Step, ago(s.Checkpoint.AgeSeconds))
	case s.fromFirstPS:
		row("checkpoint\tnone")
	default:
		row("checkpoint\tunknown without ps 0")
	}
	for _, ps := range s.Servers {
		if ps.Error != "" {
			row("ps %d\t%s, %s", ps.Index, ps.Address, unreachable)
		} else {
			row("ps %d\t%s, step %d", ps.Index, ps.Address, ps.GlobalStep)
		}
	}
	if len(s.Nodes) > 0 {
		row("\nNODE\tHOST\tBATCHES\tBATCHES/S\tLAST CONTACT")
	}
	for _, n := range s.Nodes {
		name := n.Name
		if n.Chief && name != "chief" {
			name += " (chief)"
		}
		contact := ago(n.LastContactSeconds)
		if !n.Connected {
			contact += ", gone"
		}
		row("%s\t%s\t%d\t%.1f\t%s", name, n.Host, n.Batches, n.BatchesPerSecond, contact)
	}
	_ = table.Flush() // a buffer takes every write
	return text.String()
}

func ago(seconds float64) string {
	if seconds < 1 {
		return "just now"
	}
	return (time.Duration(seconds) * time.Second).String() + " ago"
}
