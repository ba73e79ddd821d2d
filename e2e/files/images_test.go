package files_test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"strings"
	"testing"

	"belay/e2e/harness"
)

// picture returns a PNG, and how a request holds it.
func picture(width int) (file, sent string) {
	var b bytes.Buffer
	_ = png.Encode(&b, image.NewGray(image.Rect(0, 0, width, 1)))
	return b.String(), base64.StdEncoding.EncodeToString(b.Bytes())
}

func last(e *harness.Env) string {
	requests := e.Model.Requests()
	return requests[len(requests)-1].Body
}

func seeing(t *testing.T, api string) *harness.Env {
	e := harness.New(t)
	e.Settings("default_model = \"eyes\"\n[[models]]\nname = \"eyes\"\nmodel = \"eyes\"\napi_type = \"" + api + "\"\nbase_url = \"{{MODEL_URL}}\"\nimages = true\n")
	return e
}

func TestImagesReachTheModelAndResume(t *testing.T) {
	for _, api := range []string{"chat_completions", "responses", "anthropic"} {
		t.Run(api, func(t *testing.T) {
			e := seeing(t, api)
			read, sentRead := picture(1)
			flag, sentFlag := picture(2)
			named, sentNamed := picture(3)
			private, sentPrivate := picture(4)
			e.Write(map[string]string{"a.png": read, "../home/flag.png": flag, "my shot.png": named, "../home/private.png": private})
			e.Play(`call Read {"file_path":"a.png"}`, "expect 1×1", "say Done.", "say Again.")
			e.Run("run", "--image", e.Home+"/flag.png", `see my\ shot.png and ~/private.png`).Want(0, "private.png: it is outside")
			e.Run("run", "--continue", "more").Want(0)
			for sent, want := range map[string]bool{sentRead: true, sentFlag: true, sentNamed: true, sentPrivate: false} {
				if strings.Contains(last(e), sent) != want {
					t.Errorf("sent is not %v for %s", want, sent)
				}
			}
		})
	}
}

func TestASessionGoesOnWithoutAnImage(t *testing.T) {
	file, sent := picture(1)
	const look = `call Read {"file_path":"a.png"}`
	blind, refusing := harness.New(t), seeing(t, "chat_completions")
	blind.Play(look, "expect cannot see images", "say Done.")
	refusing.Play(look, "status 400 content must be a string", "expect the server refused it", `call Glob {"pattern":"*"}`, "say Done.")
	for warning, e := range map[string]*harness.Env{"images = true": blind, "the server refused an image": refusing} {
		e.Write(map[string]string{"a.png": file})
		if e.Run("run", "go").Want(0, warning); strings.Contains(last(e), sent) {
			t.Errorf("%s: the image was sent", warning)
		}
	}
	blind.Run("run", "--image", ".git/HEAD", "go").Want(3, "not a PNG")
}
