// Package profiled gives the process that imports it a profiler, which runs from
// its start. The benchmark adds it to a build of its own; no release has it.
package profiled

import (
	"bytes"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
)

func init() {
	runtime.SetMutexProfileFraction(1)
	var mu sync.Mutex
	var cpu bytes.Buffer
	check(pprof.StartCPUProfile(&cpu))

	routes := http.NewServeMux()
	// Each call gives the profile since the last one.
	routes.HandleFunc("/cpu", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		pprof.StopCPUProfile()
		_, _ = w.Write(cpu.Bytes())
		cpu.Reset()
		check(pprof.StartCPUProfile(&cpu))
	})
	routes.HandleFunc("/heap", func(w http.ResponseWriter, _ *http.Request) { _ = pprof.Lookup("heap").WriteTo(w, 0) })
	routes.HandleFunc("/mutex", func(w http.ResponseWriter, _ *http.Request) { _ = pprof.Lookup("mutex").WriteTo(w, 0) })
	routes.HandleFunc("/mutex.txt", func(w http.ResponseWriter, _ *http.Request) { _ = pprof.Lookup("mutex").WriteTo(w, 1) })

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	check(os.WriteFile("profiler.addr", []byte(listener.Addr().String()), 0o600))
	go func() { check(http.Serve(listener, routes)) }()
}

func check(err error) {
	if err != nil {
		log.Fatal("profiler: ", err)
	}
}
