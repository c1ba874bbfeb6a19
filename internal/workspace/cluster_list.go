package workspace

import "context"

// ListedCluster is one of the engine's kind clusters, and the JSON output of cluster list.
type ListedCluster struct {
	Name    string   `json:"name"`
	Context string   `json:"context"`
	Nodes   []string `json:"nodes"`
	// Running counts the nodes that run.
	Running int `json:"running"`
	// Attached says whether it pulls through this daemon.
	Attached bool `json:"attached"`
	// Project is the folder that it belongs to, if any.
	Project string `json:"project,omitempty"`
}

// ListClusters returns all kind clusters, attached or not. It needs no daemon.
func (w *Workspace) ListClusters(ctx context.Context) ([]ListedCluster, error) {
	if _, err := w.engine(ctx); err != nil {
		return nil, err
	}
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	all, err := w.clusters(ctx, c).List(ctx)
	if err != nil {
		return nil, err
	}
	attached, err := w.attached(ctx, c)
	if err != nil {
		return nil, err
	}
	listed := []ListedCluster{}
	for _, found := range all {
		entry := ListedCluster{Name: found.Name, Context: found.Context()}
		for _, node := range found.Nodes {
			entry.Nodes = append(entry.Nodes, node.Name)
			if node.Running {
				entry.Running++
			}
		}
		for _, wired := range named(attached, found.Name) {
			entry.Attached = true
			if isFolder(wired.Project) {
				entry.Project = wired.Project
			}
		}
		listed = append(listed, entry)
	}
	return listed, nil
}
