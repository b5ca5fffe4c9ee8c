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
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [bartizan]
      service: site
  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
