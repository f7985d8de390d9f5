//go:build unix

package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/inference"
)

// houses has an id, a one-hot column, an embedded one, dates and gaps. The price follows
// from the first two of those and the area, and dear says whether it is high.
func houses(seed uint64, rows int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	text := []byte("house_id,Style,Street,Area,Sold,Price,Dear\n")
	for i := range rows {
		style, street, area := random.IntN(3), random.IntN(70), 50+random.IntN(100)
		price := 100_000 + 2000*area + 40_000*style + 30_000*(street%2) + random.IntN(2000)
		areaText := strconv.Itoa(area)
		if i%100 == 99 {
			areaText = "NA"
		}
		text = fmt.Appendf(text, "%d,%s,Street %d,%s,2024-%02d-11,%d,%t\n",
			7000+3*i, []string{"flat", "terrace", "villa"}[style], street, areaText, 1+i%12, price, price > 400_000)
	}
	return text
}

const newHouses = "note,AREA,sold,street,house_id,style\n" +
	"x,120,2025-01-05,Street 3,=1+1,villa\n" +
	"y,,2024-06-11,Street 4,8,flat\n" +
	"z,80,n/a,Nowhere Lane,9,castle\n"

func (d desk) report() (fields map[string]any) {
	require.NoError(d, json.Unmarshal(d.read("report.json"), &fields))
	return fields
}

// requireLibraryAgrees returns what predict printed for newHouses.
func (d desk) requireLibraryAgrees(flags string, cellsOf func(inference.Prediction) []string) [][]string {
	d.write("new.csv", []byte(newHouses))
	stdout, _ := d.run("predict --weights model --id-column house_id", flags, "new.csv")
	printed, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	require.NoError(d, err)
	model, err := inference.Load(d.path("model"), nil)
	require.NoError(d, err)
	lines, _ := csv.NewReader(strings.NewReader(newHouses)).ReadAll()
	require.Len(d, printed, len(lines))
	for i, line := range lines[1:] {
		row := map[string]string{}
		for column, name := range lines[0] {
			row[name] = line[column]
		}
		prediction, err := model.PredictRow(d.Context(), row)
		require.NoError(d, err)
		require.Equal(d, cellsOf(prediction), printed[1+i][3:])
	}
	require.Equal(d, []string{"new.csv", "1", "'=1+1"}, printed[1][:3])
	return printed
}

func TestARegressionGoesFromAutoThroughEvalToPredict(t *testing.T) {
	d := newDesk(t)
	d.write("train.csv", houses(1, 700))
	d.write("test.csv", houses(2, 90))
	job := "--train train.csv --label-column price --ignore-columns dear --hidden 16 --epochs 25"
	log := d.train(job, "--auto --test test.csv --save model --html page.html --summary-dir events").log
	require.Regexp(t, `(?s)skipping a column column=house_id.*column=Street as="69 categories, embedded".*`+
		`column=Area as=numbers missing=7.*column=Sold as=dates.*validation_rmse=`, log)
	require.Contains(t, string(d.read("page.html")), "Predicted against true")
	rmse := d.report()["test_rmse"].(float64)
	require.Less(t, rmse, 12_000.0) // The prices' standard deviation is 68,000.

	// The printed flags repeat the run, and the test data played no part in it.
	chosen := regexp.MustCompile(`--auto chose: (.*)`).FindStringSubmatch(log)[1]
	require.NotRegexp(t, "--hidden|--epochs", chosen)
	d.run(job, chosen, "--save again")
	require.Equal(t, d.read("model"), d.read("again"))

	log = d.train("--train test.csv --label-column price --auto --init model --steps 2").log
	require.Contains(t, log, "--embedding-size 8 --hidden 16 --activation gelu")

	var scores struct{ RMSE, MAE, R2 float64 }
	stdout, _ := d.run("eval --json --weights model --test test.csv")
	require.NoError(t, json.Unmarshal([]byte(stdout), &scores))
	require.InEpsilon(t, rmse, scores.RMSE, 1e-5)
	stdout, _ = d.run("predict --weights model --id-column price test.csv")
	rows, _ := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	var mae, mean, meanSquare float64
	for _, row := range rows[1:] {
		price, _ := strconv.ParseFloat(row[2], 64)
		estimate, _ := strconv.ParseFloat(row[3], 64)
		mae += math.Abs(price-estimate) / 90
		mean += price / 90
		meanSquare += price * price / 90
	}
	require.InEpsilon(t, mae, scores.MAE, 1e-6)
	require.InEpsilon(t, 1-rmse*rmse/(meanSquare-mean*mean), scores.R2, 1e-6)

	printed := d.requireLibraryAgrees("", func(p inference.Prediction) []string {
		return []string{strconv.FormatFloat(p.Value, 'g', 10, 64)}
	})
	require.Equal(t, []string{"file", "row", "house_id", "prediction"}, printed[0])
	d.exits(2, "predict --weights model --probabilities new.csv")
	_, log = d.run("export --weights model --onnx model.onnx")
	require.Contains(t, log, "output * scale + mean")
}

func TestTwoClassesGetAnAUCWeightsAndEveryProbability(t *testing.T) {
	d := newDesk(t)
	d.write("train.csv", houses(1, 700))
	d.write("test.csv", houses(2, 200))
	job := "--train train.csv --test test.csv --label-column last --ignore-columns price --hidden 0 --steps 60 --learning-rate 0.2"
	d.train(job, "--save model")
	report := d.report()
	require.Greater(t, report["test_auc"], 0.9)
	var scores struct {
		AUC     float64
		LogLoss float64 `json:"log_loss"`
	}
	stdout, _ := d.run("eval --json --weights model --test test.csv")
	require.NoError(t, json.Unmarshal([]byte(stdout), &scores))
	require.Equal(t, report["test_auc"], scores.AUC)
	require.InDelta(t, report["test_loss"], scores.LogLoss, 1e-9)

	printed := d.requireLibraryAgrees("--probabilities", func(p inference.Prediction) []string {
		return strings.Fields(fmt.Sprintf("%s %.6f %.6f %.6f", p.Class, p.Probability, p.Probabilities[0], p.Probabilities[1]))
	})
	require.Equal(t, []string{"class", "probability", "probability_false", "probability_true"}, printed[0][3:])

	recall := *d.eval("--weights model --test test.csv").Classes[1].Recall
	d.run(job, "--class-weights 1,10 --save weighted")
	require.Greater(t, *d.eval("--weights weighted --test test.csv").Classes[1].Recall, recall+0.1)
}

func TestAutoIsSuggestedAndWorksOnPicturesOfAnySize(t *testing.T) {
	d := newDesk(t)
	var last image.Image
	for i := range 24 {
		picture := image.NewGray(image.Rect(0, 0, 20+i, 20+i))
		for at := range picture.Pix {
			along := []int{at % picture.Stride, at / picture.Stride}[i%2]
			picture.Pix[at] = uint8(255 * along / picture.Stride)
		}
		d.saveImage(fmt.Sprintf("photos/%s/%d.png", []string{"across", "down"}[i%2], i), picture)
		last = picture
	}
	d.write("photos/down/cut.png", d.read("photos/down/23.png")[:60])
	job := "--data-dir photos --skip-unreadable "
	require.Contains(t, d.train(job, "--image-size 8 --steps 1").log, "--auto chooses")
	r := d.train(job, "--auto --epochs 10 --save model")
	require.Regexp(t, "--auto chose: .*--image-size 32 .*--model lenet5", r.log)
	require.NotContains(t, r.log, "--auto chooses")
	require.Equal(t, 1.0, d.eval("--weights model", job).Accuracy)

	model, err := inference.Load(d.path("model"), nil)
	require.NoError(t, err)
	prediction, err := model.PredictImage(t.Context(), last)
	require.NoError(t, err)
	stdout, _ := d.run("predict --weights model photos/down/23.png")
	require.Contains(t, stdout, fmt.Sprintf(",1,down,%.6f\n", prediction.Probability))
}
