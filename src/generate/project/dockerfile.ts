import { HELM_3 } from '../../sandbox/programs.ts';

/** Needs no image of Chartwright's: the program comes from the installed package, as a named build context. */
export const DOCKERFILE = `# Build with the folder of the installed chartwright package as a second context:
#
#   docker build --build-context chartwright="$(npm root --global)/chartwright" --tag IMAGE .

FROM node:24-bookworm AS helm
ARG HELM_VERSION=${HELM_3.version}
WORKDIR /download
RUN archive="helm-v\${HELM_VERSION}-linux-$(dpkg --print-architecture).tar.gz" \\
  && curl --fail --silent --show-error --location --remote-name-all \\
    "https://get.helm.sh/$archive" "https://get.helm.sh/$archive.sha256sum" \\
  && sha256sum --check "$archive.sha256sum" \\
  && tar --extract --file "$archive" --strip-components 1

FROM node:24-bookworm-slim
COPY --from=helm /download/helm /usr/local/bin/helm
COPY --from=helm /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=chartwright package.json /opt/chartwright/package.json
COPY --from=chartwright dist /opt/chartwright/dist

ENV HOME=/opt/helm
WORKDIR /opt/helm
COPY watches.yaml watches.yaml
COPY helm-charts helm-charts
USER 1001
ENTRYPOINT ["node", "/opt/chartwright/dist/chartwright.js", "run", "--watches-file=./watches.yaml"]
`;
