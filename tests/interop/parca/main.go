// Scrapes a URL by Parca's rules, with the pprof package that Parca parses with, and prints the
// profile's type as Parca would name it and a line for each sample. It stores nothing.
//
//	parca NAME URL
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

func scrape(url string) (*profile.Profile, error) {
	reply, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK || len(body) == 0 {
		return nil, errors.Join(err, fmt.Errorf("%s: %.300s", reply.Status, body))
	}
	return profile.ParseData(body)
}

func inOrder[T any](table []T, id func(T) uint64) bool {
	for i, item := range table {
		if id(item) != uint64(i+1) {
			return false
		}
	}
	return true
}

// What Parca's scraper and normalizer demand beyond ParseData.
func validate(p *profile.Profile) error {
	if !inOrder(p.Mapping, func(m *profile.Mapping) uint64 { return m.ID }) ||
		!inOrder(p.Function, func(f *profile.Function) uint64 { return f.ID }) ||
		!inOrder(p.Location, func(l *profile.Location) uint64 { return l.ID }) {
		return errors.New("a table's IDs are not its positions")
	}
	if slices.ContainsFunc(p.Comments, func(c string) bool { return strings.HasPrefix(c, "executableInfo=") }) {
		return errors.New("a comment would be read as a mapping's description")
	}
	for _, sample := range p.Sample {
		if sample.Label[""] != nil || sample.NumLabel[""] != nil {
			return errors.New("a label has no name")
		}
	}
	return nil
}

func main() {
	p, err := scrape(os.Args[2])
	if err == nil {
		err = validate(p)
	}
	if err != nil {
		log.Fatal(err)
	}
	last := len(p.SampleType) - 1
	parts := []string{os.Args[1], p.SampleType[last].Type, p.SampleType[last].Unit, p.PeriodType.Type, p.PeriodType.Unit}
	if p.DurationNanos != 0 {
		parts = append(parts, "delta")
	}
	fmt.Println(strings.Join(parts, ":"))
	for _, sample := range p.Sample {
		var names []string
		for _, location := range sample.Location {
			for _, line := range location.Line {
				names = append(names, line.Function.Name)
			}
		}
		slices.Reverse(names)
		fmt.Println(strings.Join(names, ";"), sample.Value[last])
	}
}
