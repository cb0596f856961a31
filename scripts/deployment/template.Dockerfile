# The launcher of a Flex Template for the stream. IMAGE is the one from the main Dockerfile, and the
# build's context holds tallyline.yaml.
ARG IMAGE
FROM ${IMAGE} AS built

FROM gcr.io/dataflow-templates-base/go-template-launcher-base
COPY --from=built /usr/local/bin/tallyline-worker /template/tallyline
COPY tallyline.yaml /template/tallyline.yaml
ENV FLEX_TEMPLATE_GO_BINARY=/template/tallyline
