package main

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets/files"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/inference"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

func TestTheServiceAnswersARowAndRefusesABadOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.csv")
	require.NoError(t, os.WriteFile(path, []byte("label,mass,coat\ncat,4,soft\ndog,30,rough\ncat,,soft\ndog,25,soft\n"), 0o666))
	quiet := slog.New(slog.DiscardHandler)
	data, err := files.Read(t.Context(), path, files.Options{Logger: quiet})
	require.NoError(t, err)
	linear := func(net *nn.Net, x, y *gorgonia.Node) (*gorgonia.Node, *gorgonia.Node, error) {
		logits := net.Dense(2)(x)
		return logits, net.CrossEntropy(logits, y), nil
	}
	result, err := engine.Train(t.Context(), engine.Job{
		Model: linear, Data: data, BatchSize: 4, Steps: 100, Optimizer: optim.Optimizer{LearningRate: 0.5}, Logger: quiet,
	})
	require.NoError(t, err)
	model, err := inference.New(result.Model)
	require.NoError(t, err)
	server := httptest.NewServer(newHandler(model))
	defer server.Close()

	for _, c := range []struct {
		route, body string
		status      int
		reply       string
	}{
		{"/row", `{"mass": 28, "coat": "rough"}`, 200, `{"class":"dog","probability":0.9`},
		{"/row", `{"mass": null, "coat": "soft"}`, 200, `"class":"cat"`},
		{"/row", `{"coat": "soft"}`, 400, `no column "mass"`},
		{"/row", `[]`, 400, "must be a JSON object"},
		{"/image", `not a picture`, 400, "unknown format"},
	} {
		response, err := http.Post(server.URL+c.route, "application/json", strings.NewReader(c.body))
		require.NoError(t, err)
		reply, _ := io.ReadAll(response.Body)
		require.NoError(t, response.Body.Close())
		require.Equal(t, c.status, response.StatusCode, c.body)
		require.Contains(t, string(reply), c.reply)
	}
}
