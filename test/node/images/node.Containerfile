# Stands in for node:24-trixie-slim. Like that image, it has no CA certificates. The context is a conda environment.
FROM localhost/stand-in/debian
COPY bin /opt/node/bin
COPY lib /opt/node/lib
RUN ln -s /opt/node/bin/node /opt/node/bin/npm /usr/local/bin/
# conda's OpenSSL looks for its configuration where the environment was made, and fails if it may not. A variable would not
# help, because a function's command inherits none.
RUN chmod a+x /root
