// Command hello is the quickstart's workload.
package main

import "fmt"

func main() {
	fmt.Println("hello from a pod")
}
