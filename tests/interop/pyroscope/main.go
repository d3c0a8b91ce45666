// Receives pushes with Pyroscope's own protocol package, and appends each profile to a file as a
// line of JSON. It stores and queries nothing.
//
//	pyroscope ADDRESS FILE
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"

	"connectrpc.com/connect"
	googlev1 "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"google.golang.org/protobuf/proto"
)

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

	for _, series := range request.Msg.Series {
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
	return connect.NewResponse(&pushv1.PushResponse{}), err
}

func main() {
	file, err := os.OpenFile(os.Args[2], os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	http.Handle(pushv1connect.NewPusherServiceHandler(receiver{file}))
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
