package record

import (
	"encoding/json"
	"os"
	"path"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/store"
)

// recordsDir has a file for each project whose record is not empty.
const recordsDir = "records"

// header is the first line of a record's file. The rows follow, one to a line,
// so that a large record is never in memory as text.
type header struct {
	Project string `json:"project"`
	// Pulls, Earlier and NodeImages count the lines of each kind, which come in this order.
	Pulls      int            `json:"pulls"`
	Earlier    int            `json:"earlier"`
	NodeImages int            `json:"nodeImages"`
	Dropped    map[string]int `json:"dropped,omitempty"`
}

func fileName(project string) string {
	return path.Join(recordsDir, digest.FromString(project).Encoded()+".jsonl")
}

func writeFile(s *store.Store, saved snapshot) error {
	if saved.isEmpty() {
		return s.RemoveState(fileName(saved.project))
	}
	return s.EncodeState(fileName(saved.project), func(encoder *json.Encoder) error {
		err := encoder.Encode(header{
			Project:    saved.project,
			Pulls:      len(saved.rows),
			Earlier:    len(saved.earlier),
			NodeImages: len(saved.nodeImages),
			Dropped:    saved.dropped,
		})
		if err != nil {
			return err
		}
		for _, rows := range [][]row{saved.rows, saved.earlier, saved.nodeImages} {
			for i := range rows {
				if err := encoder.Encode(rows[i].pull()); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func readFile(s *store.Store, name string) (snapshot, error) {
	var saved snapshot
	err := s.DecodeState(name, func(decoder *json.Decoder) error {
		var first header
		err := decoder.Decode(&first)
		if err != nil {
			return err
		}
		saved.dropped = first.Dropped
		saved.rows, err = decodeRows(decoder, first.Pulls)
		if err != nil {
			return err
		}
		saved.earlier, err = decodeRows(decoder, first.Earlier)
		if err != nil {
			return err
		}
		saved.nodeImages, err = decodeRows(decoder, first.NodeImages)
		return err
	})
	return saved, err
}

func decodeRows(decoder *json.Decoder, count int) ([]row, error) {
	rows := make([]row, 0, min(max(count, 0), defaultMaxRows))
	for range count {
		var pull api.Pull
		if err := decoder.Decode(&pull); err != nil {
			return nil, err
		}
		parsed, err := parseRow(pull)
		if err != nil {
			return nil, err
		}
		rows = append(rows, *parsed)
	}
	return rows, nil
}

// projectOfFile leaves a damaged file where it is, for its project to find.
func projectOfFile(s *store.Store, name string) (project string, ok bool) {
	f, err := os.Open(s.StatePath(name))
	if err != nil {
		return "", false
	}
	defer f.Close()
	var first header
	err = json.NewDecoder(f).Decode(&first)
	return first.Project, err == nil
}
