package report

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
)

// OfClusters returns the part of a record that is about those clusters. Its Pulls
// go back to each cluster's own last reset.
func OfClusters(record api.Record, clusters ...string) api.Record {
	ofOthers := func(pull api.Pull) bool { return !slices.Contains(clusters, pull.Cluster) }
	part := api.Record{
		Pulls:      slices.DeleteFunc(slices.Concat(record.Earlier, record.Pulls), ofOthers),
		NodeImages: slices.DeleteFunc(slices.Clone(record.NodeImages), ofOthers),
		// What was lost with no cluster's name may have been anyone's.
		Dropped: map[string]int{"": record.Dropped[""]},
	}
	for _, cluster := range clusters {
		part.Dropped[cluster] = record.Dropped[cluster]
	}
	return part
}

// Clusters returns the names of the clusters that a record mentions, sorted.
func Clusters(record api.Record) []string {
	names := map[string]bool{}
	for _, pull := range slices.Concat(record.Pulls, record.Earlier, record.NodeImages) {
		names[pull.Cluster] = true
	}
	for name := range record.Dropped {
		names[name] = true
	}
	delete(names, "") // the host
	return slices.Sorted(maps.Keys(names))
}

// Overflow returns an error if the record has lost pulls.
func Overflow(record api.Record) error {
	if count := dropped(record); count > 0 {
		return errors.New("the record " + overflowMessage(count))
	}
	return nil
}

func dropped(record api.Record) (count int) {
	for _, ofCluster := range record.Dropped {
		count += ofCluster
	}
	return count
}

func overflowMessage(dropped int) string {
	return fmt.Sprintf("overflowed and lost %d pulls; run `kreg report --reset`, and fewer tests at a time", dropped)
}
