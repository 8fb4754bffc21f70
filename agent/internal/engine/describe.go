package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
)

const (
	modelsPath   = "/v1/models"
	maxJSONBytes = 4 << 20
)

// Model returns the first model that the engine lists.
func (c *Client) Model(ctx context.Context) (string, error) {
	var list struct{ Data []struct{ ID string } }
	if err := c.getJSON(ctx, c.address.Backend+modelsPath, &list); err != nil {
		return "", err
	}
	if len(list.Data) == 0 || list.Data[0].ID == "" {
		return "", errors.New(modelsPath + " lists no model")
	}
	return list.Data[0].ID, nil
}

// A Description is what an engine says of itself. Any part may be missing.
type Description struct {
	Version    string
	BatchLimit int
	// Settings may hold secrets.
	Settings map[string]any
}

// Describe fails only where asking again may help.
func (c *Client) Describe(ctx context.Context) (Description, error) {
	var d Description
	about := candidates{urls: c.about}
	err := about.try(func(url string) error { return c.getJSON(ctx, url, &d.Settings) })
	if status, ok := errors.AsType[StatusError](err); errors.Is(err, errNotJSON) || ok && status < http.StatusInternalServerError {
		return Description{}, nil
	}
	version, _ := d.Settings["version"].(string)
	build, _ := d.Settings["build_info"].(string)
	d.Version, d.BatchLimit = cmp.Or(version, build), batchLimit(d.Settings)
	// These change with the load, or are pages of template.
	for _, key := range []string{"internal_states", "is_sleeping", "chat_template", "chat_template_tool_use"} {
		delete(d.Settings, key)
	}
	return d, err
}

// batchLimit reads SGLang's limit for each data-parallel scheduler, or else for all, or llama.cpp's slots.
func batchLimit(settings map[string]any) int {
	var perScheduler int
	states, _ := settings["internal_states"].([]any)
	for _, state := range states {
		fields, _ := state.(map[string]any)
		perScheduler += whole(fields["effective_max_running_requests_per_dp"])
	}
	return cmp.Or(perScheduler, whole(settings["max_running_requests"]), whole(settings["total_slots"]))
}

func whole(value any) int {
	text, _ := value.(json.Number)
	n, _ := text.Int64()
	return int(min(max(n, 0), 1<<20))
}

var errNotJSON = errors.New("the answer is not the JSON that was expected")

func (c *Client) getJSON(ctx context.Context, url string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	return c.get(ctx, url, "application/json", func(reply *http.Response) error {
		decoder := json.NewDecoder(io.LimitReader(reply.Body, maxJSONBytes))
		decoder.UseNumber()
		if decoder.Decode(into) != nil {
			return cmp.Or(ctx.Err(), errNotJSON)
		}
		return nil
	})
}
