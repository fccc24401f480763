# A whole configuration. To use your own, copy both entries into it: the alerts need the job's name.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: outwarden
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:8878"]
