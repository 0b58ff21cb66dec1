"""Each test that takes `team` is part of the contract that all three forges keep."""

import pytest

from harness.forges import gitea as gitea_server
from harness.forges.github import GithubHub
from harness.forges.gitlab import GitlabHub
from harness.forges.team import Team

SETTINGS = ["gitea-embedded", "gitea-stack", "github-embedded", "gitlab-embedded"]


@pytest.fixture(scope="session")
def public_stack(shared_site, emulator):
    return shared_site.stack(emulator, {"PublicGateway": "true"})


@pytest.fixture(params=SETTINGS)
def team(request, site, workspace):
    forge, home = request.param.split("-")
    if forge == "gitea":
        hub = gitea_server.GiteaHub(request.getfixturevalue("gitea"), site.directory(), workspace)
    elif forge == "gitlab":
        hub = GitlabHub(site, workspace)
    else:
        hub = GithubHub(site, workspace, as_app=forge == "app")
    stack = request.getfixturevalue("public_stack") if home == "stack" else None
    return Team(site, site.home(stack), hub)
