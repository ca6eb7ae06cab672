# deadpan as a Ray Serve application. The first variable keeps Ray itself on loopback:
#
#   RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 RAY_worker_niceness=0 serve run ray_config.yaml
#
# `deadpan run --config ray_config.yaml` reads the same settings. docs/reference/settings.md lists them all.

proxy_location: HeadOnly

http_options:
  host: 127.0.0.1  # Serve's own default is every interface. Beyond loopback, set a token.
  port: 8000

logging_config:
  log_level: WARNING
  enable_access_log: false

applications:
  - name: deadpan
    route_prefix: /
    import_path: deadpan.serve:build
    args:
      format_version: 1
      brokers: 127.0.0.1:9092
      topic: posts
      out: results
      consumers: 1
      detectors: 1
      explainers: 1
