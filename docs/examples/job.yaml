# Runs one task over many repositories, five at a time. Each pod logs belay's result
# and the patch. Set completions to the number of lines in repositories.
apiVersion: v1
kind: ConfigMap
metadata:
  name: belay-task
data:
  task: Replace the deprecated ioutil calls, run the tests, and commit.
  repositories: |
    https://git.example.com/team/api.git
    https://git.example.com/team/worker.git
---
apiVersion: batch/v1
kind: Job
metadata:
  name: belay
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 5
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: belay
          image: registry.example.com/belay-go:1 # yours: belay, git, jq and the toolchain
          env:
            - { name: HOME, value: /scratch }
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: { name: belay, key: anthropic-api-key }
          command: [bash, -euo, pipefail, -c]
          args:
            - |
              git config --global user.name belay
              git config --global user.email belay@example.com
              git clone --depth 1 "`sed -n "$((JOB_COMPLETION_INDEX + 1))p" /task/repositories`" ~/repo
              cd ~/repo
              belay run --output-format json --worktree - </task/task | tee ~/result.json
              git diff HEAD "`jq -r '.branch // "HEAD"' ~/result.json`"
          volumeMounts:
            - { name: task, mountPath: /task }
            - { name: scratch, mountPath: /scratch }
      volumes:
        - { name: task, configMap: { name: belay-task } }
        - { name: scratch, emptyDir: {} }
