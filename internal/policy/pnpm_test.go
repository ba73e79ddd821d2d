package policy

import (
	"slices"
	"testing"

	"belay/internal/testenv"
)

// Without mounts pnpm cannot link to its store, and would otherwise start one inside the project.
func TestPnpmIsToldItsStoreWhereCachesAreNotMounted(t *testing.T) {
	base := testenv.Dir(t)
	testenv.Write(t, base, map[string]string{"repo/pnpm-lock.yaml": "", "home/pnpm/store/v10/index": "", "data/caches/used": ""})
	p, err := New(Options{Dir: base + "/repo", Home: base + "/home", DataDir: base + "/data", Env: []string{"PNPM_HOME=" + base + "/home/pnpm"}})
	testenv.Must(t, err)
	for _, mounted := range []bool{true, false} {
		env := p.WithCaches(base+"/data/caches", mounted).CacheEnv(true)
		if slices.Contains(env, "npm_config_store_dir="+base+"/home/pnpm/store") == mounted {
			t.Errorf("mounted: %t, variables: %q", mounted, env)
		}
	}
}
