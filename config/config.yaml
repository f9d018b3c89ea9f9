# The shared defaults. Each suite has a defaults.yaml for its families.
# Put what differs in a file of your own, and give it with --configfile.
# docs/reference.md explains every key.

results: results
cache: ~/.cache/cellbench
device: auto
accept: diagnostic
on_stale: stop
busy_limit: 0.03
timeout_seconds: 120
lock_clocks: null
schedule: auto
precision: null
tolerance: 0.05
budget_seconds: null

families: [rgb]
implementations: {}
compare: []

history: null
history_label: null
paper: {families: [], implementations: [], recipes: []}

cloud:
  project: null
  zones: []
  machine_type: g2-standard-16
  spot: false
  image: projects/deeplearning-platform-release/global/images/family/common-cu129-ubuntu-2404-nvidia-580
  disk_gb: 200
  network: global/networks/default
  subnetwork: null
  service_account: default
  max_hours: 24
  label: null
  pip: []
