# Build from the repository's root. docs/operate/deploy.md explains the arguments.
#   docker build -f deploy/Dockerfile --build-arg VARIANT=cpu -t deadpan:0.1.0-cpu .
#   docker build -f deploy/Dockerfile --build-arg VARIANT=gpu -t deadpan:0.1.0-gpu .
ARG VARIANT=cpu

FROM python:3.11-slim-bookworm AS base
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
# KubeRay runs bash and wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends bash wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home deadpan \
    && install -d -o deadpan -g deadpan /data /var/cache/deadpan
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
# Dependencies get layers of their own, so that a change to the code does not fetch torch again.
RUN --mount=type=bind,source=pyproject.toml,target=/tmp/pyproject.toml \
    python -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
    < /tmp/pyproject.toml > /opt/requirements.txt \
    && grep '^torch' /opt/requirements.txt > /opt/torch.txt

# pycld2 has no wheel for Linux on ARM. It is compiled here, so that the image holds no compiler.
FROM base AS wheels
# `char` is unsigned on ARM, and CLD2 should read bytes as it does elsewhere.
ENV CFLAGS=-fsigned-char CXXFLAGS=-fsigned-char
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/* \
    && pip wheel --no-deps --wheel-dir /wheels "$(grep '^pycld2' /opt/requirements.txt)"

FROM base AS torch-cpu
# Without it, pip takes the usual torch, which also runs on a CPU but brings gigabytes of CUDA.
ARG TORCH_CPU_INDEX=""
RUN pip install ${TORCH_CPU_INDEX:+--index-url "$TORCH_CPU_INDEX"} -r /opt/torch.txt

FROM base AS torch-gpu
# torch's wheels carry the CUDA libraries. The container runtime adds the node's driver.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Where GKE mounts that driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
RUN pip install -r /opt/torch.txt

# hadolint ignore=DL3006
FROM torch-${VARIANT}
# All the nodes of a cluster need one version, which `rayVersion` in the RayService repeats.
ARG RAY_VERSION=2.61.0
RUN --mount=from=wheels,source=/wheels,target=/wheels \
    pip install --no-cache-dir /wheels/*.whl -r /opt/requirements.txt "ray==${RAY_VERSION}"
RUN --mount=type=bind,target=/src,rw pip install --no-cache-dir --no-deps /src
COPY ray_config.yaml /etc/deadpan/ray_config.yaml

# By number, or Kubernetes cannot tell that it is not root.
USER 10001:10001
WORKDIR /data
ENV HF_HOME=/var/cache/deadpan/huggingface \
    XDG_CACHE_HOME=/var/cache/deadpan \
    PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_worker_niceness=0
RUN deadpan prepare
# A new replica then starts with no download, and cannot be held up by the model hub.
ENV HF_HUB_OFFLINE=1

EXPOSE 8000
ENTRYPOINT ["deadpan"]
CMD ["--help"]
