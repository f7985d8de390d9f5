package images

import (
	"fmt"
	"math"

	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// checkMagnitude compares images with the data of a model that standardises its input. That
// data may have been arrays in other units, such as from 0 to 1, or from 0 to 65535.
func checkMagnitude(e *raw.Examples, o raw.Options) error {
	if o.Like == nil || o.Like.Mean == nil || o.Training {
		return nil
	}
	// Such units differ by a factor of about 256.
	const maxRatio = 32
	images := rootMeanSquare(e.Count(), e.At)
	model := rootMeanSquare(len(o.Like.Mean), func(i int) float64 {
		return math.Hypot(o.Like.Mean[i], o.Like.Scale[i])
	})
	if images > maxRatio*model {
		return fmt.Errorf("the model takes values of about %.3g, but the images' are about %.3g, where white is 255; "+
			"give it arrays like those it was trained on, or train it with --features pixels", model, images)
	}
	if images > 0 && model > maxRatio*images {
		o.Logger().Warn("the images' values, where white is 255, are far smaller than those that the model was trained on",
			"data", e.Name, "images", float32(images), "model", float32(model))
	}
	return nil
}

func rootMeanSquare(count int, value func(i int) float64) float64 {
	sum := 0.0
	for i := range count {
		x := value(i)
		sum += x * x
	}
	return math.Sqrt(sum / float64(count))
}
