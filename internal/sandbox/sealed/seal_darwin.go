package sealed

import (
	"os"
	"runtime/metrics"
	"time"
)

// profile lets the binary start, and no more.
const profile = `(version 1)
(deny default)
(deny process-info*)
(allow process-info* signal (target self))
(allow file-read* file-map-executable process-exec (literal (param "SELF")))
(allow file-read* file-map-executable (subpath "/usr/lib") (subpath "/System/Library") (subpath "/System/Volumes/Preboot/Cryptexes"))
(allow file-read* (literal "/") (literal "/dev/urandom"))
(allow file-read-metadata)
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os") (sysctl-name "kern.version"))`

func command(self string) []string {
	return []string{"/usr/bin/sandbox-exec", "-D", "SELF=" + self, "-p", profile, self}
}

// seal watches the memory, for which macOS enforces no limit.
func seal() error {
	go func() {
		used := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
		for range time.Tick(10 * time.Millisecond) {
			if metrics.Read(used); used[0].Value.Uint64() > maxMemory {
				os.Exit(1)
			}
		}
	}()
	return nil
}
