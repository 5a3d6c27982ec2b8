# From the repository's root: docker build -f packaging/Dockerfile -t amgsrv .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=${VERSION}" -o /out/amgsrv ./cmd/amgsrv \
 && cp LICENSE /out/ && packaging/licences.sh > /out/THIRD-PARTY

# No CUDA image is needed: the kernels are embedded, and the container runtime mounts the driver.
FROM debian:bookworm-slim
RUN useradd --system --uid 999 --no-create-home amgsrv && install -d -o amgsrv /var/lib/amgsrv
COPY --from=build /out/amgsrv /usr/local/bin/
COPY --from=build /out/LICENSE /out/THIRD-PARTY /usr/share/doc/amgsrv/
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    CUDA_CACHE_PATH=/var/lib/amgsrv/cuda-cache \
    AMGSRV_DATA_DIR=/var/lib/amgsrv/data \
    AMGSRV_ADDR=:8080
USER 999
VOLUME /var/lib/amgsrv
EXPOSE 8080
ENTRYPOINT ["amgsrv"]
CMD ["serve"]
