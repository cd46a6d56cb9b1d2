# From the project's root, on a machine with the CUDA toolkit:
#   ./dev package
#   docker build -f deploy/Dockerfile -t splatd:0.1.0 build/package/dist
#   docker run --gpus all -p 127.0.0.1:50051:50051 -v "$PWD:/scenes:ro" splatd:0.1.0 \
#     /scenes/garden.gsh --allow-unauthenticated
FROM debian:12-slim

COPY splatd_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/splatd_*.deb \
    && rm -rf /tmp/splatd_*.deb /var/lib/apt/lists/*

# The container runtime mounts the driver; the CUDA runtime is linked into splatd.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV XDG_CACHE_HOME=/tmp CUDA_CACHE_PATH=/tmp/cuda
USER 65532:65532
EXPOSE 50051 9464
ENTRYPOINT ["splatd", "--backend", "cuda", "--listen", "0.0.0.0:50051", "--metrics", "0.0.0.0:9464"]
