// Go's own HTTP server, which nobody calls. A collection first starts all of the runtime's threads.
package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	runtime.GC()
	fmt.Println("ready")
	panic(http.Serve(listener, nil))
}
