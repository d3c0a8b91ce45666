// Reads a DaemonSet from standard input with Kubernetes's own types, and refuses any field that
// they lack.
package main

import (
	"io"
	"log"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

func main() {
	text, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = yaml.UnmarshalStrict(text, &appsv1.DaemonSet{})
	}
	if err != nil {
		log.Fatal(err)
	}
}
