package api

// Status describes a running registry. It is cheap to ask for, however much is
// stored.
type Status struct {
	Version string `json:"version"`
	// ID is random and stored with the data. It tells two registries apart
	// when they are reached by different addresses.
	ID      string `json:"id"`
	Offline bool   `json:"offline"`
	// Project is the folder of the request's project, and Pins the number of its pins.
	Project string `json:"project,omitempty"`
	Pins    int    `json:"pins"`
	// Handover says what the daemon knows of the project that asks. It is nil
	// unless the request names one, and from a kreg that serves one at a time.
	Handover *HandoverStatus `json:"handover,omitempty"`
	// StandIns are the upstream names that a pushed image stands in for.
	StandIns []string `json:"standIns"`
	// Filling counts the downloads from upstreams that are in progress or about
	// to start. While it is not zero, a cached image may lack layers.
	Filling int `json:"filling"`
	// FreeBytes is the room left on the data's file system.
	FreeBytes uint64 `json:"freeBytes"`
}

// HandoverStatus lets a command tell whether it has anything to hand over.
type HandoverStatus struct {
	// Revision is that of the project's last [Handover]. It is empty if there was
	// none, or if the pins or settings have since been changed by another route.
	Revision string `json:"revision"`
	// Last is the project that was handed over last, or NoProject.
	Last string `json:"last"`
	// Unowned counts the rows of the record that belong to no project.
	Unowned int `json:"unowned"`
}
