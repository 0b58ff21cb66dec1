"""Development and deployment scripts. The Makefile runs them as `python -m infra.<name>`."""
