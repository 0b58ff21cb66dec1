# The runner image: the runner on Lambda and on CodeBuild, and the functions that need git or an engine.
# infra/image.py assembles the build context.

# Any Debian or Ubuntu with glibc 2.34 or later.
ARG BASE_IMAGE=debian:trixie-slim
FROM ${BASE_IMAGE}

# Modules are fetched with git. A base that has these already is built without a network.
ARG PACKAGES="ca-certificates git openssh-client"
RUN dpkg --status ${PACKAGES} >/dev/null 2>&1 || ( \
      apt-get update \
      && apt-get install --yes --no-install-recommends ${PACKAGES} \
      && rm -rf /var/lib/apt/lists/* )

# Lambda runs images as user 993, and ssh refuses to start for a user who has no name.
RUN getent passwd 993 || useradd --system --uid 993 --home-dir /tmp furrow

ARG OPENTOFU_VERSION
COPY --chown=0:0 tofu-${OPENTOFU_VERSION} /usr/local/bin/tofu
COPY --chown=0:0 programs /usr/local/bin/
COPY --chown=0:0 providers /opt/furrow/providers
ENV FURROW_IMAGE_PROVIDERS=/opt/furrow/providers

# The only place that Lambda lets a function write.
ENV HOME=/tmp
WORKDIR /tmp
