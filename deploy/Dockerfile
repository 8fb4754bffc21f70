# The context is an unpacked release archive; docs/deployment.md has the commands.
ARG ENGINE_IMAGE=vllm/vllm-openai:v0.11.0

# warpsight alone: the router, and the init container that copies the binary into a pod.
FROM debian:12-slim AS warpsight
COPY bin/ /usr/local/bin/
COPY share/doc/warpsight/LICENSE share/doc/warpsight/NOTICES /usr/local/share/doc/warpsight/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/warpsight"]

# An engine with warpsight before it. Nothing runs in the image, so any with glibc 2.28 will do.
# This replaces the image's entry point: give the engine's whole command to `docker run`.
FROM ${ENGINE_IMAGE} AS engine
COPY bin/ /usr/local/bin/
COPY share/doc/warpsight/LICENSE share/doc/warpsight/NOTICES /usr/local/share/doc/warpsight/
ENTRYPOINT ["/usr/local/bin/warpsight", "run", "--"]
