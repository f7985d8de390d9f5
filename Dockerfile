# docker build -t trainer:cpu .
# docker run trainer:cpu launch --workers 2
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /trainer ./cmd/trainer && mkdir /empty

FROM scratch
COPY --from=build /trainer /usr/local/bin/trainer
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=10001:10001 /empty /home/trainer
COPY --from=build --chown=10001:10001 /empty /tmp
COPY LICENSE datasets/mnist/NOTICE /usr/share/doc/trainer/
ENV PATH=/usr/local/bin HOME=/home/trainer
USER 10001:10001
WORKDIR /home/trainer
EXPOSE 22333
ENTRYPOINT ["trainer"]
