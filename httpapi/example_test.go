package httpapi_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/amgsrv/amgsrv/httpapi"
)

// The service is an http.Handler, so a program can serve it itself.
func Example() {
	dir, err := os.MkdirTemp("", "amgsrv")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	service, err := httpapi.New(httpapi.Config{DataDir: dir})
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()
	server := httptest.NewServer(service)
	defer server.Close()

	reply, err := http.Post(server.URL+"/v1/solve", "application/json", strings.NewReader(`{"rhs": [0, 3],
		"matrix": {"shape": [2, 2], "indptr": [0, 2, 4], "indices": [0, 1, 0, 1], "data": [2, -1, -1, 2]}}`))
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	var solution struct{ X []float64 }
	if err := json.NewDecoder(reply.Body).Decode(&solution); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: x = %.3f\n", reply.Status, solution.X)
	// Output: 200 OK: x = [1.000 2.000]
}
