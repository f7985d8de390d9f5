// Command service answers HTTP requests with a model that trainer has saved:
//
//	go run ./examples/service -weights model.safetensors
//	curl localhost:8080/row -d '{"island": "Dream", "mass": 3800, "sex": null}'
//	curl localhost:8080/image --data-binary @digit.png
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/trainer/trainer/engine/inference"
)

const (
	maxBodyBytes = 16 << 20
	maxPixels    = 25_000_000
)

func main() {
	weights := flag.String("weights", "model.safetensors", "the file that trainer --save wrote")
	address := flag.String("listen", "localhost:8080", "where to serve")
	flag.Parse()

	model, err := inference.Load(*weights, nil)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *address, Handler: newHandler(model), ReadTimeout: time.Minute}
	log.Println("serving on", *address)
	log.Fatal(server.ListenAndServe())
}

// A service shares one model among all its requests.
type service struct{ model *inference.Model }

func newHandler(model *inference.Model) http.Handler {
	s := service{model}
	mux := http.NewServeMux()
	mux.Handle("POST /row", s.answer(s.predictRow))
	mux.Handle("POST /image", s.answer(s.predictImage))
	return http.MaxBytesHandler(mux, maxBodyBytes)
}

// predictRow takes a JSON object with a value for each column. A null is a missing value.
func (s service) predictRow(r *http.Request) (inference.Prediction, error) {
	var values map[string]any
	decoder := json.NewDecoder(r.Body)
	decoder.UseNumber() // A long id keeps all of its digits.
	if err := decoder.Decode(&values); err != nil {
		return inference.Prediction{}, fmt.Errorf("the body must be a JSON object: %w", err)
	}
	row := map[string]string{}
	for column, value := range values {
		row[column] = ""
		if value != nil {
			row[column] = fmt.Sprint(value)
		}
	}
	return s.model.PredictRow(r.Context(), row)
}

// predictImage takes a PNG or JPEG file.
func (s service) predictImage(r *http.Request) (inference.Prediction, error) {
	file, err := io.ReadAll(r.Body)
	if err != nil {
		return inference.Prediction{}, err
	}
	// A small file can claim to be a huge image, so its size is checked first.
	size, _, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return inference.Prediction{}, err
	}
	if int64(size.Width)*int64(size.Height) > maxPixels {
		return inference.Prediction{}, errors.New("the image is too large")
	}
	img, _, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		return inference.Prediction{}, err
	}
	return s.model.PredictImage(r.Context(), img)
}

// answer writes a prediction as JSON.
func (s service) answer(predict func(*http.Request) (inference.Prediction, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		prediction, err := predict(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply := map[string]any{"value": prediction.Value}
		if s.model.Classes() != nil {
			reply = map[string]any{"class": prediction.Class, "probability": prediction.Probability}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // If this fails, the client has gone.
	}
}
