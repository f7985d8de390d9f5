package dist

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/dist/internal/watch"
	"github.com/trainer/trainer/internal/flags"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show a running job's step, rate, checkpoint and workers",
		UsageText: "trainer status --ps-hosts a:2222\ntrainer status --cluster cluster.json --json",
		Flags:     inquiryFlags(), Action: status,
	}
}

// inquiryFlags are those of a command that asks parameter servers about themselves.
func inquiryFlags() []cli.Flag {
	return slices.Concat(clusterFlags(), tlsFlags(), []cli.Flag{
		flags.New("Cluster", "timeout", "5s", "`TIME` to wait for a ps"),
		flags.Switch("Output", "json", "print JSON instead"),
	})
}

// readInquiry returns the ps nodes to ask, with the TLS and timeout to use. Unless a
// flag or TF_CONFIG lists some, they are the fallback.
func readInquiry(r *flags.Reader, fallback []string) (node Node, err error) {
	tfConfig := os.Getenv("TF_CONFIG")
	if r.Given("ps-hosts") {
		tfConfig = ""
	}
	p := readCluster(r, tfConfig)
	node = Node{Cluster: Cluster{PS: p.PS}, Role: PS, Index: max(0, len(p.PS)-1), partialPS: p.PartialPS, Timeout: r.Duration("timeout")}
	if len(p.PS) == 0 {
		node.PS = fallback
	} else if err := node.check(); err != nil {
		r.Fail("%v", err)
	}
	if r.Context.Args().Present() {
		r.Fail("unexpected argument %q", r.Context.Args().First())
	}
	r.On("json")
	node.TLS, err = readTLS(r)
	return node, err
}

func status(c *cli.Context) error {
	r := &flags.Reader{Context: c}
	node, err := readInquiry(r, r.List("ps-hosts"))
	if err != nil {
		return err
	}
	ctx := c.Context
	if node.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, node.Timeout)
		defer cancel()
	}
	s := watch.Ask(ctx, slices.DeleteFunc(node.PS, func(address string) bool { return address == "" }), node.TLS)
	if c.Context.Err() != nil {
		return context.Cause(c.Context)
	}
	if r.On("json") {
		err = printJSON(s)
	} else {
		_, err = fmt.Print(s)
	}
	return errors.Join(err, s.Err())
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
