# Traefik's dynamic configuration. It asks Bartizan about each request, body included.
#   bartizan serve --forward-auth traefik --trusted-proxy 127.0.0.1

http:
  middlewares:
    bartizan:
      forwardAuth:
        address: http://127.0.0.1:8480
        trustForwardHeader: false
        forwardBody: true
        # Traefik holds each body in memory, and refuses a larger one.
        maxBodySize: 104857600
    # Bartizan is not shown Upgrade, and after one to h2c, further requests would pass unasked.
    no-upgrade:
      headers: { customRequestHeaders: { Upgrade: "" } }
    only-websocket:
      headers: { customRequestHeaders: { Upgrade: websocket } }
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [no-upgrade, bartizan]
      service: site
    websockets:
      rule: PathPrefix(`/`) && HeaderRegexp(`Upgrade`, `(?i)^websocket$`)
      middlewares: [only-websocket, bartizan]
      service: site
  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
