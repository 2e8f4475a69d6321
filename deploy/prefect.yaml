# The nightly flow in a Prefect work pool. dawnchorus must be installed where the worker runs. Edit the two paths, then:
#
#   prefect work-pool create dawnchorus --type process
#   prefect deploy --all --prefect-file deploy/prefect.yaml
#   prefect worker start --pool dawnchorus --limit 1
name: dawnchorus

# The flow is installed, so the worker has no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: survey
    entrypoint: dawnchorus.flows.nightly_flow.nightly
    work_pool:
      name: dawnchorus
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    parameters:
      cards: [/srv/dawnchorus/inbox]
      survey: /srv/dawnchorus/survey
      retry_delays_s: [60, 600, 3600]
