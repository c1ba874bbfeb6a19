//go:build !linux

package main

import "os"

func exitedPeakMiB(*os.ProcessState) float64 { return 0 }
