package inference_test

import (
	"context"
	"fmt"
	"image"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets/files"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/inference"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

var quiet = slog.New(slog.DiscardHandler)

func linear(net *nn.Net, x, y *gorgonia.Node) (output, loss *gorgonia.Node, err error) {
	output = net.Dense(1)(x)
	return output, net.MeanSquaredError(output, y), nil
}

// trainFares learns that a taxi costs 2.5 and 2 a kilometre, and 10 more at night.
func trainFares(dir, header string) (*engine.Trained, error) {
	text := header
	for i := range 40 {
		text += fmt.Sprintf("%d,%s,%g\n", i%13, []string{"day", "night"}[i%2], 2.5+float64(2*(i%13)+10*(i%2)))
	}
	path := filepath.Join(dir, "fares.csv")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		return nil, err
	}
	data, err := files.Read(context.Background(), path, files.Options{LabelColumn: "last", Logger: quiet})
	if err != nil {
		return nil, err
	}
	result, err := engine.Train(context.Background(), engine.Job{
		Model: linear, Data: data, BatchSize: 40, Steps: 200, Optimizer: optim.Optimizer{LearningRate: 0.2}, Logger: quiet,
	})
	if err != nil {
		return nil, err
	}
	return result.Model, nil
}

func Example() {
	dir, _ := os.MkdirTemp("", "fares")
	defer func() { _ = os.RemoveAll(dir) }()
	trained, err := trainFares(dir, "Distance,Time,Fare\n")
	if err != nil {
		log.Print(err)
		return
	}
	model, _ := inference.New(trained) // A service would call inference.Load.
	prediction, _ := model.PredictRow(context.Background(), map[string]string{"distance": "5", "time": "Night"})
	fmt.Printf("%v: %.2f\n", model.Columns(), prediction.Value)
	// Output: [distance time]: 22.50
}

func fares(t *testing.T, header string) *inference.Model {
	trained, err := trainFares(t.TempDir(), header)
	require.NoError(t, err)
	model, err := inference.New(trained)
	require.NoError(t, err)
	return model
}

func TestManyGoroutinesShareAModelWhoseColumnsHaveNoNames(t *testing.T) {
	model := fares(t, "")
	require.Equal(t, []string{"1", "2"}, model.Columns())
	var group sync.WaitGroup
	for distance := range 12 {
		group.Go(func() {
			for range 20 {
				got, err := model.PredictRows(t.Context(), []map[string]string{{"1": strconv.Itoa(distance), "2": "day"}, {"1": "", "2": "night"}})
				if assert.NoError(t, err) {
					assert.InDelta(t, 2.5+2*float64(distance), got[0].Value, 1e-3)
					assert.InDelta(t, 24.5, got[1].Value, 1e-3) // The median distance is 6.
				}
			}
		})
	}
	group.Wait()
}

func TestABadRowIsRefusedByName(t *testing.T) {
	model := fares(t, "distance,time,fare\n")
	for message, row := range map[string]map[string]string{
		`row 1 has no column "time"`:                      {"distance": "1", "tiem": "day"},
		`row 1 has two columns named "time"`:              {"distance": "1", "time": "day", "TIME": "night"},
		`row 1, column "distance": "far" is not a number`: {"distance": "far", "time": "day"},
		`"1,234" may be a fraction`:                       {"distance": "1,234", "time": "day"},
	} {
		_, err := model.PredictRow(t.Context(), row)
		require.ErrorContains(t, err, message)
	}
	_, err := model.PredictImage(t.Context(), image.NewGray(image.Rect(0, 0, 4, 4)))
	require.ErrorContains(t, err, "not images")
}

func TestMoreDataIsPreparedLikeTheModels(t *testing.T) {
	dir := t.TempDir()
	trained, err := trainFares(dir, "distance,time,fare\n")
	require.NoError(t, err)
	path := filepath.Join(dir, "more.csv")
	require.NoError(t, os.WriteFile(path, []byte("fare,time,distance\n15.5,night,0\n1.5,day,1\n"), 0o666))
	o := files.Options{Like: trained.Metadata(), Logger: quiet}
	test, err := files.ReadTest(t.Context(), path, o)
	require.NoError(t, err)
	score, err := trained.Evaluate(t.Context(), test)
	require.NoError(t, err)
	require.InDelta(t, 9, score.MeanSquaredError, 1e-2)

	more, err := files.Read(t.Context(), path, o)
	require.NoError(t, err)
	again, err := trained.Evaluate(t.Context(), more.Train)
	require.NoError(t, err)
	require.Equal(t, score, again)
}

func TestAServiceLinksNeitherMNISTNorGRPCNorTheCommandLine(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", "../../examples/service").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "engine/inference")
	require.NotRegexp(t, `mnist|grpc|urfave|trainer/dist|trainer/internal/flags|parquet`, string(packages))
}
