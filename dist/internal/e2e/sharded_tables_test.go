//go:build unix

package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
)

// clickJob hashes three columns of ids into a table of several pages.
func clickJob(t *testing.T) string {
	random := rand.New(rand.NewPCG(1, 2))
	id := func() int { return int(math.Pow(500, random.Float64())) }
	var text strings.Builder
	text.WriteString("user,page,advert,clicked\n")
	for range 1500 {
		advert := id()
		fmt.Fprintf(&text, "u%d,p%d,a%d,%d\n", id(), id(), advert, (advert+random.IntN(10)/9)%2)
	}
	path := scratch(t, "clicks.csv")
	require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o666))
	return "--cuda -1 --threads 1 --log-every 1 --label-column clicked --validation-size 0.2 --train " + path +
		" --hash-buckets 150000 --embedding-size 4 --hidden 8 --batch-size 16 --optimizer adam --learning-rate 0.02"
}

// rowsOf matches a message of that kind to or from a shard, once armed returns true.
func rowsOf(kind pb.Rows_Kind, shard int, armed func(sighting) bool) func(sighting) bool {
	isArmed := false
	return func(s sighting) bool {
		isArmed = isArmed || armed(s)
		return isArmed && s.shard == shard && s.Rows.GetKind() == kind
	}
}

func TestATableEndsWithOneProcesssBitsWhenEachNodeIsKilled(t *testing.T) {
	t.Parallel()
	killEachNodeOfATable(t, "--cuda -1")
}

func killEachNodeOfATable(t *testing.T, device string) {
	job := clickJob(t) + " --replicas 3 --steps 150 --clip-norm 0.5 " + device
	saved := scratch(t, "weights")
	c := newCluster(t, 2, 3)
	after := func(batch int64) func(sighting) bool { return pushed(0, -1, batch) }
	// Each trap holds the job up, so the kills come in this order.
	kills := []struct {
		trap   *trap
		victim **process
	}{
		{c.trap(pushed(1, 1, 20)), &c.workers[1]},
		{c.trap(rowsOf(pb.Rows_KIND_GRADIENT, 1, after(70))), &c.ps[0]},
		{c.trap(rowsOf(pb.Rows_KIND_FETCHED, 1, after(130))), &c.ps[1]},
		{c.trap(rowsOf(pb.Rows_KIND_LOAD, 0, after(130))), &c.workers[0]},
		{c.trap(rowsOf(pb.Rows_KIND_FETCHED, 0, after(220))), &c.workers[0]},
		{c.trap(rowsOf(pb.Rows_KIND_FETCH, 0, after(310))), &c.ps[0]},
		{c.trap(rowsOf(pb.Rows_KIND_FETCHED, 1, after(449))), &c.ps[1]},
	}
	// A score makes the job wait for each checkpoint, so none is missed.
	c.train(job, "--eval-every 10 --save-best", scratch(t, "best"), "--checkpoint-dir", scratch(t, "checkpoints"), "--save", saved)
	for _, kill := range kills {
		c.killAt(kill.trap, kill.victim)
	}
	c.exits(0)
	requireSameFile(t, alone(t, job), saved)
}

func TestTrainingGoesOnDuringATablesCheckpointWhichResumesOnOtherShards(t *testing.T) {
	fullSize(t)
	t.Parallel()
	job := clickJob(t) + " --replicas 2 --steps 60"
	dir := scratch(t, "checkpoints")
	c := newCluster(t, 2, 2)
	// The chief's stream stops at its first request for a page, so the worker goes on alone.
	fetch := c.trap(func(s sighting) bool { return s.Rows.GetKind() == pb.Rows_KIND_FETCH })
	later := c.trap(pushed(0, 1, 2*45))
	c.train(job, "--checkpoint-steps 30 --checkpoint-dir", dir)
	c.await(fetch)
	c.await(later)
	fetch.deliver <- true
	later.deliver <- true
	c.exits(0)

	require.NoError(t, os.Remove(dir+"/step-0000000000060.safetensors"))
	saved := scratch(t, "weights")
	c = newCluster(t, 3, 1).train(job, "--checkpoint-dir", dir, "--save", saved)
	c.exits(0)
	require.Equal(t, 31, c.workers[0].steps()[0])
	requireSameFile(t, alone(t, job), saved)
}

func TestAnAsyncJobScoresItsTableWhileItTrains(t *testing.T) {
	fullSize(t)
	t.Parallel()
	job := clickJob(t) + " --steps 300"
	c := newCluster(t, 2, 2)
	middle := c.trap(pushed(0, -1, 150))
	end := c.trap(pushed(0, -1, 299))
	saved := scratch(t, "weights")
	c.train(job, "--eval-every 50 --summary-dir", scratch(t, "events"), "--save", saved)
	c.await(middle)
	evaluator := start(t, c.hosts, job, "--job evaluator").says("validation_accuracy")
	middle.deliver <- true
	c.await(end)
	end.deliver <- true
	c.exits(0)
	require.Regexp(t, `global_step=300 validation_accuracy=0\.[6-9]`, c.workers[0].stderr.String())
	require.Regexp(t, `global_step=300 validation_accuracy=0\.[6-9]`, evaluator.exits(0).stderr.String())
}

func TestAPSThatIsTooSmallForATableSaysHowManyAreNeeded(t *testing.T) {
	fullSize(t)
	t.Parallel()
	hosts := "--ps-hosts " + freeAddress()
	start(t, hosts, "--job ps")
	chief := start(t, hosts, clickJob(t), "--job worker --hash-buckets 2000000000 --embedding-size 512")
	chief.fails(1, `too big for memory: it needs 22 TiB.* the job needs \d+ ps, not 1`)
}

func TestASignalledChiefFetchesAHugeTableWithoutTrainingOn(t *testing.T) {
	fullSize(t)
	t.Parallel()
	dir := scratch(t, "checkpoints")
	c := newCluster(t, 1, 1)
	fifth := c.trap(pushed(0, -1, 4))
	c.train(clickJob(t), "--hash-buckets 20000000 --embedding-size 1 --steps 100000 --checkpoint-dir", dir)
	c.await(fifth)
	c.workers[0].signal(syscall.SIGTERM)
	fifth.deliver <- true
	c.workers[0].exits(143)
	require.InDelta(t, c.workers[0].step(), newestStep(t, dir), 1)
}
