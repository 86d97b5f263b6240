services:
  softedge:
    build: .
    ports:
      # Loopback only. Set SOFTEDGE_API_KEYS before you publish the port more widely.
      - "127.0.0.1:${SOFTEDGE_PORT:-8000}:8000"
    environment:
      SOFTEDGE_API_KEYS: ${SOFTEDGE_API_KEYS:-}
      # Inside the container it listens on every interface. Keys, once set, are still required.
      SOFTEDGE_OPEN: "true"
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    init: true
    restart: unless-stopped
    # Longer than the 25 seconds that running requests are given to finish.
    stop_grace_period: 30s

volumes:
  data:
