# Gives deadpan the machine's NVIDIA GPUs. Add it after compose.yaml, with a second -f.
services:
  deadpan:
    image: deadpan:0.1.0-gpu
    build:
      args: {VARIANT: gpu}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
  dashboard:
    image: deadpan:0.1.0-gpu
