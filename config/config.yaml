# The shared defaults. Each suite has a defaults.yaml for its families.
# Put what differs in a file of your own, and give it with --configfile.

results: results  # The results folder, or a gs:// address
# Prepared data, downloads and builds. It is private, and safe to delete between runs
cache: ~/.cache/cellbench
device: auto  # cpu, cuda, cuda:N, or auto: CUDA if there is a GPU. cuda never falls back
accept: diagnostic  # Or valid, which refuses diagnostic cells
on_stale: stop  # Or retire: move stale cells aside, and measure them again
busy_limit: 0.03  # The share of the machine that other work may take during a window
timeout_seconds: 120  # The longest wait for an import, for one step, or for an idle driver
lock_clocks: null  # MHz at which to lock a GPU, or {graphics: 1410, memory: 6251}. It needs root
schedule: auto  # auto: rows take turns where they can; turns: and warn where not; or apart
precision: null  # A share such as 0.02: add seeds until the ranking's intervals are that narrow
tolerance: 0.05  # The share within which ranked rows are tied
budget_seconds: null  # For a ranking's added seeds: 60, or 300 with precision

families: [rgb]  # Those to run. If only compare is given, none
implementations: {}  # Your own, by name
compare: []  # A list of pairs

history: null  # A history, whose trends the page shows
history_label: null  # With it, gate adds the run to that history
# The rows that replot draws for a paper; by default all
paper: {families: [], implementations: [], recipes: []}

cloud:
  project: null  # Required: the project's id
  zones: []  # Zones or regions, in the order to try. By default all that have the machine type
  machine_type: g2-standard-16  # One that brings its GPUs, as G2, A2 and A3 do
  spot: false  # A cheaper VM that can be pre-empted
  # It must have Python 3.11, curl and NVIDIA's driver
  image: projects/deeplearning-platform-release/global/images/family/common-cu129-ubuntu-2404-nvidia-580
  disk_gb: 200  # The size of its disk
  network: global/networks/default  # The VM gets an external address
  subnetwork: null  # For a custom-mode network: a name, or regions/REGION/subnetworks/NAME
  service_account: default  # It gets the scope for storage alone
  max_hours: 24  # Then the VM is stopped
  label: null  # One VM with it runs at a time. By default a digest of results
  pip: []  # More requirements. A CUDA plugin for jax replaces the default one
