"""From a config to a running VM, or to the reason why none may start."""

import json
import os
import re
import shlex
import urllib.parse
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from cellbench import WORKFLOW_ROOT, __version__
from cellbench.cloud.archive import source_archive
from cellbench.cloud.compute import (
    Compute,
    NoCapacity,
    Vm,
    describe_instance,
    region_of,
    subnetwork_in,
    vm_name,
)
from cellbench.cloud.obstacles import launch_obstacles
from cellbench.cloud.runs import describe_launch, latest_launch
from cellbench.config.shared import Config
from cellbench.core.errors import BadInput, CellbenchError, refuse, say
from cellbench.core.spec import digest
from cellbench.identity.trees import read_tree, read_trees
from cellbench.plan.environments import environment_file
from cellbench.plan.family import USERS_ENVIRONMENT
from cellbench.plan.inspection import Inspection
from cellbench.plan.request import Request
from cellbench.storage.atomic import encode_json
from cellbench.storage.bucket import Bucket
from cellbench.storage.extras import environment_pins, for_device, requirements
from cellbench.storage.mirror import pull


def launch(request: Request, *, is_dry_run: bool, retries: bool) -> None:
    config, store = request.matrix.config, request.matrix.store
    [project] = read_trees([Path.cwd()], store.root)
    cellbench = read_tree(WORKFLOW_ROOT, store.root)
    refuse(launch_obstacles(request, project, cellbench))
    assert store.address and config.cloud.project
    bucket, label = Bucket(store.address), config.cloud.label or digest(store.address)[:12]
    if not (due := _cells_due(request)):
        print(f"All {len(request.cells)} cells are in {store.address}, so no VM is started.")
        return
    compute = Compute(config.cloud.project)
    stopped = _stopped_vms(compute, label)
    fingerprint = digest([project.commit, cellbench.commit, __version__, config.layers.merged()])
    last = latest_launch(bucket)
    if last and not last.passed_bootstrap and last.fingerprint == fingerprint and not retries:
        raise BadInput(
            f"the last launch did not get through its bootstrap, and nothing has changed.\n"
            f"{describe_launch(last, bucket)}\n"
            "Mend the cause. If it lies outside the commit and the config, add --retry."
        )
    if stopped and last and last.may_hold_cells and not retries:
        raise BadInput(
            f"the disk of {last.vm} may hold cells that never reached the bucket, and a launch "
            f"deletes it. Its last state: {last.state}. To fetch them, start it by hand, which "
            "runs nothing, and look in /var/lib/cellbench. To give them up, add --retry."
        )
    zones = _eligible_zones(compute, config)
    run_id = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z"
    script = _startup_script(request, run_id, Path.cwd().relative_to(project.path))
    needs = _requirements(request)
    if is_dry_run:
        print(f"Would measure {due} cell(s) of commit {project.commit} into {store.address}.")
        print(*(f"Would delete the stopped {vm.name} in {vm.zone}.\n" for vm in stopped), end="")
        print(f"Would upload runs/{run_id}/source.tar.gz, which installs: {shlex.join(needs)}")
        print(f"Would try {', '.join(zones)} for this VM in {config.cloud.project}:")
        instance = describe_instance(config.cloud, label, zones[0], "(below)")
        print(json.dumps(instance, indent=1), script, sep="\n")
        return
    bucket.write({f"runs/{run_id}/source.tar.gz": source_archive(project, cellbench, needs)})
    for vm in stopped:
        say(f"Deleting the stopped {vm.name} in {vm.zone}")
        compute.delete_stopped(vm)
    zone = _start(compute, config, zones, label, script)
    facts = {"run_id": run_id, "vm": vm_name(label), "zone": zone, "commit": project.commit}
    print(f"Started {vm_name(label)} in {zone} for {due} cell(s). It powers off at the end.")
    bucket.write({f"runs/{run_id}/run.json": encode_json({**facts, "fingerprint": fingerprint})})
    print(f"Follow it with: {request.command('cellbench', 'status')}")


def _cells_due(request: Request) -> int:
    """A search or an open pair may need more than its first cell, which this cannot see."""
    pull(request.matrix.store)
    inspection = Inspection(request, anywhere=True)
    if inspection.stale and request.matrix.config.shared.on_stale == "stop":
        raise BadInput(inspection.describe_stale())
    return len(inspection.missing) + len(inspection.stale)


def _stopped_vms(compute: Compute, label: str) -> list[Vm]:
    vms = compute.labelled(label)
    for vm in vms:
        if vm.is_active:
            raise BadInput(
                f"{vm.name} in {vm.zone} is {vm.status} with the label {label}. Wait for it, or "
                f"stop it with: gcloud compute instances stop {vm.name} --zone {vm.zone} "
                "--discard-local-ssd=true"
            )
    return [vm for vm in vms if vm.name == vm_name(label)]


def _eligible_zones(compute: Compute, config: Config) -> list[str]:
    """In the config's order. A region stands for its zones."""
    offered, wanted = compute.zones_with(config.cloud.machine_type), config.cloud.zones
    chosen = [z for name in wanted for z in offered if name in (z, region_of(z))]
    if not (zones := list(dict.fromkeys(chosen)) if wanted else offered):
        place = config.layers.locate(("cloud", "zones" if offered else "machine_type"))
        raise BadInput(
            f"{place}: no such zone has {config.cloud.machine_type}. "
            + (f"Choose from: {', '.join(offered)}." if offered else "Check its name.")
        )
    if not config.cloud.subnetwork:
        return zones
    if not (served := [zone for zone in zones if subnetwork_in(config.cloud, zone)]):
        raise BadInput(
            f"{config.layers.locate(('cloud', 'subnetwork'))}: it lies in the region of none of "
            f"{', '.join(zones)}. Give its name, or its path as regions/REGION/subnetworks/NAME."
        )
    return served


def _start(compute: Compute, config: Config, zones: list[str], label: str, script: str) -> str:
    for zone in zones:
        try:
            compute.create(zone, describe_instance(config.cloud, label, zone, script))
        except NoCapacity:
            say(f"{zone} has no {config.cloud.machine_type} to spare")
        else:
            return zone
    raise CellbenchError(
        f"none of {len(zones)} zone(s) has capacity. Try later, or add to cloud.zones."
    )


def _requirements(request: Request) -> list[str]:
    own = request.matrix.config.cloud.pip
    # Two of jax's CUDA plugins would clash, so one that the user names stands alone.
    names_plugin = any(re.match(r"jax(\[|[-_]cuda)", text.lower()) for text in own)
    extras = {
        extra if names_plugin else for_device(extra, family.device_kind)
        for family, cells in request.by_family().items()
        for cell in cells
        for extra in (family.environment(cell.implementation), *family.data_extras)
    }
    needs = [
        text
        for extra in ("", "gcs", *sorted(extras - {USERS_ENVIRONMENT}))
        for text in _needs(extra)
    ]
    return list(dict.fromkeys([*needs, *own]))


def _needs(extra: str) -> list[str]:
    return requirements().get(extra) or environment_pins(environment_file(extra))


def _startup_script(request: Request, run_id: str, folder: Path) -> str:
    config, address = request.matrix.config, request.matrix.store.address or ""
    bucket, _, run = f"{address.removeprefix('gs://')}/runs/{run_id}".partition("/")
    files = (file.resolve() for file in config.arguments.files)
    on_vm = replace(config.arguments, files=tuple(Path(os.path.relpath(file)) for file in files))
    variables = {
        "BUCKET": bucket,
        "RUN": urllib.parse.quote(run, safe=""),
        "FOLDER": str(folder),
        "NEEDS_GPU": "1" if request.matrix.device_kind == "cuda" else "",
    }
    lines = [
        "#!/bin/bash",
        *(f"{name}={shlex.quote(value)}" for name, value in variables.items()),
        f"ARGUMENTS=({shlex.join(on_vm.words())})",
        Path(__file__).with_name("startup.sh").read_text("utf-8"),
    ]
    return "\n".join(lines)
