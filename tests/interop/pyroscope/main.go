// Receives pushes with Pyroscope's own protocol package, and appends each profile to a file as a
// line of JSON. As Pyroscope's distributor does at its rate limit, it refuses some series and keeps
// the others of the same request.
//
//	pyroscope ADDRESS FILE
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync/atomic"

	"connectrpc.com/connect"
	googlev1 "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"google.golang.org/protobuf/proto"
)

const refusedEvery = 7

var seriesCount atomic.Int64

type receiver struct{ file *os.File }

// Unmarshal refuses strings that are not UTF-8, as the server does.
func decode(compressed []byte) (*googlev1.Profile, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	profile := &googlev1.Profile{}
	return profile, proto.Unmarshal(plain, profile)
}

func (r receiver) Push(_ context.Context, request *connect.Request[pushv1.PushRequest]) (*connect.Response[pushv1.PushResponse], error) {
	var lines bytes.Buffer
	var refusals error

	for index, series := range request.Msg.Series {
		if seriesCount.Add(1)%refusedEvery == 0 {
			limit := connect.NewError(connect.CodeResourceExhausted, errors.New("push rate limit exceeded"))
			refusals = errors.Join(refusals, fmt.Errorf("push series with index %d failed: %w", index, limit))
			continue
		}
		for _, sample := range series.Samples {
			profile, err := decode(sample.RawProfile)
			if err == nil {
				err = json.NewEncoder(&lines).Encode(map[string]any{"labels": series.Labels, "profile": profile})
			}
			if err != nil {
				return nil, connect.NewError(connect.CodeInvalidArgument, err)
			}
		}
	}
	_, err := r.file.Write(lines.Bytes())
	return connect.NewResponse(&pushv1.PushResponse{}), errors.Join(refusals, err)
}

func main() {
	file, err := os.OpenFile(os.Args[2], os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	http.Handle(pushv1connect.NewPusherServiceHandler(receiver{file}))
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
