global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: deadpan
    authorization:
      credentials_file: /run/secrets/api_token
    static_configs:
      # One address serves the whole application. On KubeRay it is deadpan-head-svc:8000.
      - targets: ["deadpan:8000"]
