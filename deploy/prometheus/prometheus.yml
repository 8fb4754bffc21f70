# Put your addresses in targets/; Prometheus follows those files without a reload.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - rules/*.yml

scrape_configs:
  - job_name: warpsight
    file_sd_configs:
      - files: [targets/profilers.yml]
    # With WARPSIGHT_LISTEN_TOKEN set:
    # authorization:
    #   credentials_file: /etc/prometheus/warpsight-token

  - job_name: warpsight-router
    file_sd_configs:
      - files: [targets/routers.yml]
    # Unless --metrics-listen is on loopback, this takes an admin key:
    # authorization:
    #   credentials_file: /etc/prometheus/warpsight-admin-key
