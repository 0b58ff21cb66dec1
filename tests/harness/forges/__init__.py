"""A repository on a real Gitea, or on a stand-in for GitHub or GitLab, and people who use it."""
