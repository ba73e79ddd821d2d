package tui_test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"strings"
	"testing"

	"belay/internal/testenv"
)

func TestAnImageIsPastedOrDropped(t *testing.T) {
	e := newEnv(t)
	e.Settings("default_model = \"eyes\"\n[[models]]\nname = \"eyes\"\nmodel = \"eyes\"\napi_type = \"chat_completions\"\nbase_url = \"{{MODEL_URL}}\"\nimages = true\n")
	var pictures [3]bytes.Buffer
	for i := range pictures {
		testenv.Must(t, png.Encode(&pictures[i], image.NewGray(image.Rect(0, 0, i+1, 1))))
	}
	show := "#!/bin/sh\ncat " + e.Home + "/copied\n"
	testenv.Write(t, e.Home, map[string]string{
		"copied": pictures[0].String(), "Desktop/it's mine.png": pictures[1].String(), "private.png": pictures[2].String(), "desktop-bin/wl-paste": show,
	})
	e.Setenv("PATH", e.Home+"/desktop-bin:"+e.Getenv("PATH"))
	e.Play("bash ln -s ~/private.png planted.png", "say Ready.", "say Seen.")
	tm := open(t, e, "go")
	tm.Await("Ready.", idle)
	tm.Press("\x16")
	tm.Await("[image 1]")
	tm.Press("'" + e.Home + `/Desktop/it'\''s mine.png' ` + e.Dir + "/planted.png .\r")
	tm.Await("Seen.")
	requests := e.Model.Requests()
	for i, want := range []bool{true, true, false} {
		if strings.Contains(requests[len(requests)-1].Body, base64.StdEncoding.EncodeToString(pictures[i].Bytes())) != want {
			t.Errorf("picture %d: sent is not %v", i, want)
		}
	}
}
