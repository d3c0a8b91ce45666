// The Collector's OTLP receiver in front of Elastic's exporter. With "queue" the exporter has its
// default queue, which hides its refusals from the sender. With "direct" they reach the sender.
//
//	elastic ADDRESS ELASTICSEARCH_URL queue|direct
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/elasticsearchexporter"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/exporter/xexporter"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func configure(factory component.Factory, settings map[string]any) component.Config {
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(settings).Unmarshal(config))
	return config
}

func main() {
	ctx, host := context.Background(), componenttest.NewNopHost()

	elastic := elasticsearchexporter.NewFactory().(xexporter.Factory)
	exporter, err := elastic.CreateProfiles(ctx, exportertest.NewNopSettings(elastic.Type()),
		configure(elastic, map[string]any{"endpoint": os.Args[2], "sending_queue::enabled": os.Args[3] == "queue"}))
	check(err)

	otlp := otlpreceiver.NewFactory().(xreceiver.Factory)
	receiver, err := otlp.CreateProfiles(ctx, receivertest.NewNopSettings(otlp.Type()),
		configure(otlp, map[string]any{"protocols::http::endpoint": os.Args[1]}), exporter)
	check(err)

	stopped, _ := signal.NotifyContext(ctx, syscall.SIGTERM)
	check(errors.Join(exporter.Start(ctx, host), receiver.Start(ctx, host)))
	<-stopped.Done()
	check(errors.Join(receiver.Shutdown(ctx), exporter.Shutdown(ctx)))
}
