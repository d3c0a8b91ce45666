// Reads a dashboard from standard input into Grafana's own types, writes it out again, and refuses
// it if anything was lost on the way.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/grafanapyroscope"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
)

func compare(path string, given, kept any) {
	switch given := given.(type) {
	case map[string]any:
		fields, _ := kept.(map[string]any)
		for name, value := range given {
			compare(path+"."+name, value, fields[name])
		}
	case []any:
		items, _ := kept.([]any)
		items = append(items, make([]any, len(given))...)
		for i, item := range given {
			compare(fmt.Sprint(path, ".", i), item, items[i])
		}
	default:
		if given != kept {
			log.Fatalf("Grafana has no %s", path)
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	// The SDK knows this kind by another name than Grafana does.
	pyroscope := grafanapyroscope.VariantConfig()
	pyroscope.Identifier = "grafana-pyroscope-datasource"
	cog.NewRuntime().RegisterDataqueryVariant(pyroscope)
	cog.NewRuntime().RegisterDataqueryVariant(prometheus.VariantConfig())

	var board dashboard.Dashboard
	var given, kept any
	text, err := io.ReadAll(os.Stdin)
	check(errors.Join(err, json.Unmarshal(text, &board), json.Unmarshal(text, &given)))
	text, err = json.Marshal(board)
	check(errors.Join(err, json.Unmarshal(text, &kept)))
	compare("dashboard", given, kept)
	for _, item := range board.Panels {
		if item.Panel == nil {
			continue
		}
		for _, query := range item.Panel.Targets {
			if _, is := query.(variants.UnknownDataquery); is {
				log.Fatalf("%s: unknown kind of query", *item.Panel.Title)
			}
		}
	}
}
