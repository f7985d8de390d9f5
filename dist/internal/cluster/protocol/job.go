package protocol

import (
	"github.com/trainer/trainer/dist/internal/cluster/pb"
	"github.com/trainer/trainer/dist/internal/cluster/strictproto"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/training"
)

// encodeSpec returns the form in which a job travels.
func encodeSpec(spec training.Spec) *pb.Job {
	job := &pb.Job{
		Weights:      int64(spec.Weights),
		Frozen:       int64(spec.Frozen),
		Optimizer:    string(spec.Rule),
		Schedule:     string(spec.Schedule),
		LearningRate: spec.LearningRate,
		Momentum:     spec.Momentum,
		WeightDecay:  spec.WeightDecay,
		Sync:         spec.Sync,
		Replicas:     int32(spec.Replicas),
		Steps:        spec.Steps,
		Batches:      spec.Batches,

		LocalSteps:    int32(spec.LocalSteps),
		OuterRate:     spec.OuterRate,
		OuterMomentum: spec.OuterMomentum,
		Compression:   string(spec.Compression),

		WarmupSteps:     spec.WarmupSteps,
		MinLearningRate: spec.MinLearningRate,
		Beta1:           spec.Betas[0],
		Beta2:           spec.Betas[1],
		ClipNorm:        spec.ClipNorm,
	}
	for _, setting := range spec.Settings {
		job.Settings = append(job.Settings, &pb.Job_Setting{Name: setting.Name, Value: setting.Value})
	}
	for _, segment := range spec.Segments {
		job.Segments = append(job.Segments, &pb.Job_Segment{
			Role:        string(segment.Role),
			Length:      int64(segment.Len),
			Rate:        segment.Rate,
			WeightDecay: segment.WeightDecay,
		})
	}
	for _, table := range spec.Tables {
		job.Tables = append(job.Tables, &pb.Job_Table{
			Name:        table.Name,
			Rows:        int64(table.Rows),
			Width:       int64(table.Width),
			Sigma:       table.Sigma,
			Seed:        table.Seed,
			Frozen:      table.Frozen,
			Rate:        table.Rate,
			WeightDecay: table.WeightDecay,
		})
	}
	return job
}

// decodeSpec refuses a job with fields that this version does not know, since it could
// not do that job. The caller must still check the values, with Spec.Check.
func decodeSpec(job *pb.Job) (training.Spec, error) {
	if err := strictproto.Check(job); err != nil {
		return training.Spec{}, err
	}
	spec := training.Spec{
		Weights:      int(job.GetWeights()),
		Frozen:       int(job.GetFrozen()),
		Rule:         optim.Rule(job.GetOptimizer()),
		Schedule:     optim.Schedule(job.GetSchedule()),
		LearningRate: job.GetLearningRate(),
		Momentum:     job.GetMomentum(),
		WeightDecay:  job.GetWeightDecay(),
		Sync:         job.GetSync(),
		Replicas:     int(job.GetReplicas()),
		Steps:        job.GetSteps(),
		Batches:      job.GetBatches(),

		LocalSteps:    int(job.GetLocalSteps()),
		OuterRate:     job.GetOuterRate(),
		OuterMomentum: job.GetOuterMomentum(),
		Compression:   optim.Compression(job.GetCompression()),

		WarmupSteps:     job.GetWarmupSteps(),
		MinLearningRate: job.GetMinLearningRate(),
		Betas:           [2]float64{job.GetBeta1(), job.GetBeta2()},
		ClipNorm:        job.GetClipNorm(),
	}
	for _, setting := range job.GetSettings() {
		if err := strictproto.Check(setting); err != nil {
			return training.Spec{}, err
		}
		spec.Settings = append(spec.Settings, training.Setting{Name: setting.GetName(), Value: setting.GetValue()})
	}
	for _, segment := range job.GetSegments() {
		if err := strictproto.Check(segment); err != nil {
			return training.Spec{}, err
		}
		spec.Segments = append(spec.Segments, training.Segment{
			Role:        graph.Role(segment.GetRole()),
			Len:         int(segment.GetLength()),
			Rate:        segment.GetRate(),
			WeightDecay: segment.GetWeightDecay(),
		})
	}
	for _, table := range job.GetTables() {
		if err := strictproto.Check(table); err != nil {
			return training.Spec{}, err
		}
		spec.Tables = append(spec.Tables, decodeTable(table))
	}
	return spec, nil
}

func decodeTable(table *pb.Job_Table) training.Table {
	return training.Table{
		Table: graph.Table{
			Name:  table.GetName(),
			Rows:  int(table.GetRows()),
			Width: int(table.GetWidth()),
			Sigma: table.GetSigma(),
			Seed:  table.GetSeed(),
		},
		Frozen:      table.GetFrozen(),
		Rate:        table.GetRate(),
		WeightDecay: table.GetWeightDecay(),
	}
}
