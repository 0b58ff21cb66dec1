"""A pull request of 100 workspaces beside one of a single workspace, on the stand-in for GitHub."""

from benchmark.meter import Cost
from harness.forges import team
from harness.forges.github import GithubHub
from harness.forges.team import Team

COUNT = 100
MOST_WRITES = 20
USER = 'module "it" { source = "../../modules/it" }\n' + team.VALUE % "module.it.text"


def pulls(bench, _):
    team.SECONDS, site = 3600, bench.site
    stack = site.stack(site.emulator(), {"PublicGateway": "true"})

    def life(stack, count):
        """The slowest answer to any of its deliveries, from its opening to its last comment."""
        hub = GithubHub(site, next(bench.workspaces))
        files = {f"live/w{number}/main.tf": USER for number in range(count)}
        files["furrow.yaml"] = 'workspaces: [{name: "@{name}", directory: "live/{name}"}]'
        module = 'output "text" { value = "%s" }'
        people = Team(site, site.home(stack), hub)
        people.start({**files, "modules/it/main.tf": module % "one"}, deployed=False)
        number = hub.propose("change", {"modules/it/main.tf": module % "two"})
        people.previewed(number)
        hub.approve(number, "bob")
        people.wait_for_status(hub.merge(number), "success")
        people.said(number, f"### Deploy of {count} workspace", ": applied")
        print(f"{count} workspaces took {len(hub.writes)} calls that write")
        if len(hub.writes) > MOST_WRITES:
            raise SystemExit(f"too many calls that write: {hub.writes}")
        return Cost(*3 * [max(people.answer_times)])

    return lambda: {
        f"Answer a delivery about {COUNT} workspaces, {name}": (life(home, 1), life(home, COUNT))
        for name, home in [("embedded", None), ("on the stack", stack)]
    }
