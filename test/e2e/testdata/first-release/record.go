// This program prints what coppice renders for a site, and the values that it
// stores. It made recording.json in a checkout of the first release:
//
//	go run record.go SITE > recording.json
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
)

func main() {
	site, _, err := render.Load(context.Background(), os.Args[1], render.Options{})
	if err != nil {
		log.Fatal(err)
	}
	c := site.Management()
	recording := map[string]any{"bootstrap": c.Bootstrap, "management": c.Release, "values": values.Store(c.Values)}
	if err := json.NewEncoder(os.Stdout).Encode(recording); err != nil {
		log.Fatal(err)
	}
}
