"""Compute Engine, through its official client. The one module that knows it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import compute_v1

from cellbench.config.cloud import CloudSettings
from cellbench.core.errors import CellbenchError
from cellbench.core.spec import Json

LABEL = "cellbench"
_DEFAULT_NETWORK = "global/networks/default"
_STOPPED = ("TERMINATED", "SUSPENDED")
_NO_CAPACITY = "RESOURCE_POOL_EXHAUSTED"  # with ZONE_ before it, or _WITH_DETAILS after
_CALL_SECONDS = 180  # a wait for an operation returns within two minutes


class NoCapacity(Exception):
    """The zone has no such machine to spare."""


@dataclass(frozen=True)
class Vm:
    name: str
    zone: str
    status: str

    @property
    def is_active(self) -> bool:
        return self.status not in _STOPPED


def vm_name(label: str) -> str:
    return f"{LABEL}-{label}"


def region_of(zone: str) -> str:
    return zone.rpartition("-")[0]


def subnetwork_in(settings: CloudSettings, zone: str) -> str | None:
    """Its path, unless it lies in another region. A bare name is looked for in the zone's."""
    name, below = settings.subnetwork or "", f"regions/{region_of(zone)}/subnetworks/"
    path = name if "/" in name else below + name
    return path if name and below in path else None


def describe_instance(settings: CloudSettings, label: str, zone: str, script: str) -> Json:
    """As instances.insert takes it. A machine type with GPUs brings them with it."""
    disk = {"source_image": settings.image, "disk_size_gb": settings.disk_gb}
    return {
        "name": vm_name(label),
        "labels": {LABEL: label},
        "machine_type": f"zones/{zone}/machineTypes/{settings.machine_type}",
        "disks": [{"boot": True, "auto_delete": True, "initialize_params": disk}],
        "network_interfaces": [
            {**_network(settings, zone), "access_configs": [{"type_": "ONE_TO_ONE_NAT"}]}
        ],
        "service_accounts": [
            {
                "email": settings.service_account,
                "scopes": ["https://www.googleapis.com/auth/devstorage.read_write"],
            }
        ],
        "scheduling": {
            "on_host_maintenance": "TERMINATE",
            "automatic_restart": False,
            "provisioning_model": "SPOT" if settings.spot else "STANDARD",
            "max_run_duration": {"seconds": round(3600 * settings.max_hours)},
            "instance_termination_action": "STOP",
            # Without it, a machine type that comes with local SSDs cannot be stopped. None is used.
            "on_instance_stop_action": {"discard_local_ssd": True},
        },
        "metadata": {"items": [{"key": "startup-script", "value": script}]},
    }


def _network(settings: CloudSettings, zone: str) -> Json:
    if not (subnetwork := subnetwork_in(settings, zone)):
        return {"network": settings.network}
    # A subnetwork implies its network, which the default might contradict.
    named = {} if settings.network == _DEFAULT_NETWORK else {"network": settings.network}
    return {**named, "subnetwork": subnetwork}


class Compute:
    def __init__(self, project: str) -> None:
        self._project = project
        options: dict[str, Any] = {}
        if endpoint := os.environ.get("CELLBENCH_COMPUTE_EMULATOR"):
            options["client_options"] = {"api_endpoint": endpoint}
            options["credentials"] = AnonymousCredentials()
        with self._explained():
            self._instances = compute_v1.InstancesClient(**options)
            self._machine_types = compute_v1.MachineTypesClient(**options)
            self._operations = compute_v1.ZoneOperationsClient(**options)

    def zones_with(self, machine_type: str) -> list[str]:
        request = {"project": self._project, "filter": f'name = "{machine_type}"'}
        with self._explained():
            return sorted(
                _last_part(scope)
                for scope, found in self._machine_types.aggregated_list(request)
                if any(one.name == machine_type for one in found.machine_types)
            )

    def labelled(self, label: str) -> list[Vm]:
        request = {"project": self._project, "filter": f'labels.{LABEL} = "{label}"'}
        with self._explained():
            return [
                Vm(one.name, _last_part(scope), one.status)
                for scope, found in self._instances.aggregated_list(request)
                for one in found.instances
                if one.labels.get(LABEL) == label
            ]

    def delete_stopped(self, vm: Vm) -> None:
        place = {"project": self._project, "zone": vm.zone, "instance": vm.name}
        with self._explained():
            if self._instances.get(place).status not in _STOPPED:
                raise CellbenchError(f"{vm.name} in {vm.zone} has started again. Wait for it.")
            self._finish(self._instances.delete_unary(place), vm.zone)

    def create(self, zone: str, instance: Json) -> None:
        request = {"project": self._project, "zone": zone, "instance_resource": instance}
        with self._explained():
            operation = self._instances.insert_unary({**request, "request_id": str(uuid.uuid4())})
            self._finish(operation, zone)

    def _finish(self, operation: Any, zone: str) -> None:
        place = {"project": self._project, "zone": zone, "operation": operation.name}
        while operation.status != compute_v1.Operation.Status.DONE:
            operation = self._operations.wait(place, timeout=_CALL_SECONDS)
        if errors := operation.error.errors:
            text = "; ".join(f"{error.code}: {error.message}" for error in errors)
            raise self._fault(text, operation.http_error_status_code)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except exceptions.GoogleAPICallError as error:
            reasons = (str(one.get("reason", "")) for one in error.errors if isinstance(one, dict))
            raise self._fault(" ".join([*reasons, error.message]), error.code) from None
        except GoogleAuthError as error:
            raise CellbenchError(
                f"Google Cloud has no usable credentials here ({error}). "
                "Run: gcloud auth application-default login"
            ) from None
        except OSError as error:
            raise CellbenchError(
                f"Compute Engine cannot be reached ({error}). Check the network and launch again: "
                "it refuses if the VM has started after all."
            ) from None

    def _fault(self, text: str, http_status: int | None) -> Exception:
        if _NO_CAPACITY in text:
            return NoCapacity(text)
        if "quota" in text.lower():
            remedy = "Ask for more quota, or name another region in cloud.zones."
        elif "subnet" in text.lower() and http_status in (400, 404):
            remedy = "Name a subnetwork in cloud.subnetwork, and its region in cloud.zones."
        elif http_status in (401, 403):
            remedy = (
                "Your account needs the roles Compute Instance Admin (v1) and Service Account "
                "User, and the project needs the Compute Engine API."
            )
        else:
            remedy = "Check the config's cloud section."
        return CellbenchError(f"Compute Engine refused, in {self._project} ({text}). {remedy}")


def _last_part(path: str) -> str:
    return path.rpartition("/")[2]
