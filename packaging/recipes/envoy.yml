# An entry for http_filters, before the router. It needs a cluster "bartizan" at 127.0.0.1:8480, and
# use_remote_address: true so that X-Forwarded-For names the client.
#   bartizan serve --forward-auth envoy --trusted-proxy 127.0.0.1

- name: envoy.filters.http.ext_authz
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
    failure_mode_allow: false
    # Without this, Envoy shows only Host and Authorization.
    allowed_headers:
      patterns:
        - safe_regex: { regex: ".*" }
    # A partial body would let padding hide an attack, so Envoy refuses a larger one.
    with_request_body:
      max_request_bytes: 10485760
      allow_partial_message: false
    # Set no path_prefix: Bartizan takes the path as the client's.
    http_service:
      server_uri:
        uri: http://127.0.0.1:8480
        cluster: bartizan
        timeout: 10s
