// Command testprog is the program in every image that the e2e tests build.
//
//	say            print the file /message
//	sleep          do that, and then wait for SIGTERM
//	get URL…       print the status and body of each URL
//	fetch URL REF  do as get, and then print the manifest of an image
//	copy SRC DST   copy an image between plain-HTTP registries
//	upstream JSON  serve a mock registry with those options on port 5000
//	site JSON      serve those files by path, and a Helm repository under /charts/, on port 5000
//	proxy          on port 5000, print each request and refuse it
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/kreg-dev/kreg/internal/testing/mockhelm"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("testprog needs a command")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(command string, args []string) error {
	switch command {
	case "say":
		return say()
	case "sleep":
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		err := say()
		<-stop
		return err
	case "get":
		for _, url := range args {
			if err := get(url); err != nil {
				return err
			}
		}
		return nil
	case "fetch":
		if err := get(args[0]); err != nil {
			return err
		}
		manifest, err := crane.Manifest(args[1])
		fmt.Println(string(manifest))
		return err
	case "copy":
		return crane.Copy(args[0], args[1], crane.Insecure)
	case "upstream":
		var options mockregistry.Options
		if err := json.Unmarshal([]byte(args[0]), &options); err != nil {
			return err
		}
		return http.ListenAndServe(":5000", mockregistry.New(options))
	case "site":
		return site(args[0])
	case "proxy":
		return http.ListenAndServe(":5000", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Println(r.Method, r.Host, r.URL.Path)
			w.WriteHeader(http.StatusBadGateway)
		}))
	}
	return fmt.Errorf("no command %q", command)
}

func site(filesJSON string) error {
	var files map[string]string
	if err := json.Unmarshal([]byte(filesJSON), &files); err != nil {
		return err
	}
	mux := http.NewServeMux()
	for path, content := range files {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, content) })
	}
	charts := &mockhelm.Repository{}
	charts.Add("widget", "1.0.0")
	mux.Handle("/charts/", charts)
	return http.ListenAndServe(":5000", mux)
}

func say() error {
	message, err := os.ReadFile("/message")
	fmt.Println(string(message))
	return err
}

func get(url string) error {
	resp, err := http.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	_, err = io.Copy(os.Stdout, resp.Body)
	return err
}
