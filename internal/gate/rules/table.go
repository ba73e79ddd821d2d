package rules

import "belay/internal/gate/shell"

// What an elevated command does.
const (
	pushes    = "changes a remote repository"
	publishes = "publishes"
	merges    = "merges a pull request"
	changes   = "changes cloud or cluster state"
	escalates = "runs as another user"
	pipes     = "runs a download as code"
)

// A program is a row of the table of elevated commands.
type program struct {
	// valued lists its options that take a value, so that none is taken for a
	// subcommand.
	valued string
	// lend lists the integrations that it needs to reach its service.
	lend string
	// dryRun is set if its --dry-run changes nothing and needs no consent.
	dryRun bool
	// uses are tried in order, and the first match decides.
	uses []use
}

// A use is some of a program's subcommands, separated by commas. Each is matched
// against the first operands, word by word: "a|b" is either, * is any text, and
// a leading "…" skips any operands. An empty does marks an exception.
type use struct{ subcommands, does string }

const (
	kubeValued = "-n --namespace --context --kubeconfig --cluster --user --as -s --server --token --request-timeout -v -f -o -l --kube-context"
	cloudVerbs = "… create*|delete*|deploy|update*|patch|set|set-*|add|add-*|remove|remove-*|destroy|start|stop|restart|reset|resize|scale|" +
		"enable|disable|import|submit|execute|rollback|promote|upgrade|purge|swap|up|upload*|rm|mv|cp|rsync|publish|deallocate|attach*|detach*"
)

// programOf is the table. It is a function so that it costs nothing at start.
func programOf(name string) (program, bool) {
	var p program
	switch name {
	case "sudo", "doas", "su", "pkexec", "run0":
		p = program{uses: []use{{"", escalates}}}

	case "git":
		p = program{valued: shell.GitValued, lend: "ssh-agent git-credentials",
			uses: []use{{"push|send-pack|http-push, subtree|lfs push, svn dcommit", pushes}, {"send-email", publishes}}}
	case "git-push", "git-send-pack":
		p = program{lend: "ssh-agent git-credentials", uses: []use{{"", pushes}}}
	case "hg", "sl":
		p = program{valued: "-R --repository --cwd", lend: "ssh-agent", uses: []use{{"push", pushes}}}
	case "jj":
		p = program{valued: "-R --repository", lend: "ssh-agent git-credentials", uses: []use{{"git push", pushes}}}
	case "gh":
		p = program{valued: "-R --repo --hostname", lend: "gh", uses: []use{
			{"pr merge", merges},
			{"release create|upload|edit|delete*, gist create", publishes},
			{"repo create|delete|archive|rename|edit|sync, secret|variable set|delete|remove, workflow run, issue delete", pushes}}}
	case "glab":
		p = program{valued: "-R --repo", uses: []use{
			{"mr merge|accept", merges}, {"release create|upload|delete", publishes}, {"repo create|delete|archive", pushes}}}

	case "npm", "pnpm", "yarn", "bun", "lerna", "changeset":
		p = program{valued: "-w --workspace --prefix --registry -C --dir --filter -F --cwd --tag --access --otp", lend: "npm", dryRun: true,
			uses: []use{{"publish|pub|unpublish|deprecate, npm publish, workspace * publish, workspace * npm publish, dist-tag|owner add|rm", publishes}}}
	case "cargo":
		p = program{valued: "--config -Z -C --color", lend: "cargo", dryRun: true, uses: []use{{"publish|yank, +* publish|yank", publishes}}}
	case "twine":
		p = program{lend: "pypi", uses: []use{{"upload", publishes}}}
	case "uv", "poetry", "pdm", "hatch", "flit", "maturin":
		p = program{valued: "--directory --project -C", lend: "pypi", dryRun: true, uses: []use{{"publish|upload", publishes}}}
	case "mvn", "mvnw":
		p = program{valued: "-pl -f -s -P", lend: "maven", uses: []use{{"… deploy|deploy:*|release:perform", publishes}}}
	case "gradle", "gradlew":
		p = program{valued: "-x -p --tests", lend: "maven", dryRun: true,
			uses: []use{{"… publish|*:publish|publishPlugins|publish*Repository|publish*Central|publishToSonatype", publishes}}}
	case "gem", "nuget", "dotnet", "pod", "deno", "jsr", "vsce", "dart", "flutter", "mix":
		p = program{dryRun: true, uses: []use{{"push|yank|publish|hex.publish, nuget|trunk push|delete, pub publish", publishes}}}
	case "goreleaser", "semantic-release":
		p = program{lend: "gh", dryRun: true, uses: []use{{"build|check|init|healthcheck|help", ""}, {"", publishes}}}
	case "docker", "podman", "buildah", "nerdctl", "crane", "oras", "docker-compose":
		p = program{valued: "-H --host -c --context --config -l --log-level -f --file -p", lend: "docker",
			uses: []use{{"push, image|manifest|compose push", publishes}, {"stack deploy|rm, service create|update|rm|scale", changes}}}

	case "kubectl", "oc":
		p = program{valued: kubeValued, lend: "kube", dryRun: true, uses: []use{
			{"rollout status|history, apply view-last-applied", ""},
			{"apply|create|delete|edit|patch|replace|scale|autoscale|rollout|set|label|annotate|taint|drain|cordon|uncordon|" +
				"expose|run|exec|cp|debug|certificate, auth reconcile", changes}}}
	case "helm", "helmfile":
		p = program{valued: kubeValued + " -e", lend: "kube", dryRun: true,
			uses: []use{{"install|upgrade|uninstall|delete|del|un|rollback|apply|sync|destroy", changes}, {"push", publishes}}}
	case "terraform", "tofu", "terragrunt":
		p = program{lend: "aws gcloud azure", uses: []use{
			{"apply|destroy|import|taint|untaint|force-unlock, state rm|mv|push|replace-provider, workspace delete, run|run-all apply|destroy", changes}}}
	case "pulumi":
		p = program{valued: "-C --cwd -s --stack", lend: "aws gcloud azure", uses: []use{{"up|update|destroy|down|import, stack rm, state delete", changes}}}
	case "aws":
		p = program{valued: "--profile --region --output --endpoint-url --query --color --ca-bundle", lend: "aws", uses: []use{
			{"configure|help|sso, * help|wait|ls|scan|query|tail|presign|update-kubeconfig, " +
				"* describe*|list*|get*|head-*|batch-get-*|search*|filter-*|lookup-*|validate-*", ""},
			{"* *", changes}}}
	case "cdk", "sam", "serverless", "sls", "eksctl":
		p = program{valued: "--profile --region --stage --app", lend: "aws", uses: []use{{"deploy|destroy|bootstrap|sync|remove|create|delete|scale|upgrade", changes}}}
	case "gcloud", "gsutil", "bq":
		p = program{valued: "--project --account --configuration --format --region --zone", lend: "gcloud",
			uses: []use{{"config|auth|components|help|topic", ""}, {cloudVerbs + ", rb|mb|mk|load", changes}}}
	case "az":
		p = program{valued: "--subscription -g --resource-group -n --name -o --output", lend: "azure",
			uses: []use{{"config|account|extension|bicep", ""}, {cloudVerbs, changes}}}
	case "doctl", "hcloud", "fly", "flyctl", "heroku", "wrangler", "firebase", "netlify", "vercel", "railway":
		p = program{valued: "-a --app --project -c --config", dryRun: true, uses: []use{{cloudVerbs + ", *:destroy|*:delete|*:set|*:reset|*:scale", changes}}}
	default:
		return p, false
	}
	return p, true
}
