"""What the node's files say about its driver. Opens no device and loads no library."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Host:
    # Each /dev/nvidia* file, and whether this user may read and write it.
    device_files: Mapping[str, bool] = field(default_factory=dict)
    # None where the kernel does not list them, as in some sandboxes.
    modules: frozenset[str] | None = None
    # Whether the PCI bus has an NVIDIA GPU, or None where it cannot be seen.
    has_gpu: bool | None = None
    has_nvswitch: bool = False
    runs_fabric_manager: bool = False
    in_container: bool = False
    # WSL reaches the GPU through /dev/dxg, and has none of the usual files.
    in_wsl: bool = False


def inspect(root: Path = Path("/")) -> Host:
    files = [path for path in _listed(root / "dev", "nvidia*") if not os.path.isdir(path)]  # noqa: PTH112
    modules = frozenset(re.findall(r"(?m)^\w+", _text(root / "proc/modules")))
    devices = [
        (_text(device / "vendor"), _text(device / "class"))
        for device in _listed(root / "sys/bus/pci/devices", "*")
    ]
    classes = [kind for vendor, kind in devices if vendor == "0x10de"]
    # The kernel cuts a process's name to 15 characters.
    programs = (_text(process / "comm") for process in _listed(root / "proc", "[0-9]*"))
    return Host(
        device_files={f"/dev/{path.name}": os.access(path, os.R_OK | os.W_OK) for path in files},
        modules=modules or None,
        has_gpu=any(kind.startswith("0x03") for kind in classes) if devices else None,
        has_nvswitch=any(kind.startswith("0x0680") for kind in classes)
        or bool(_listed(root / "dev", "nvidia-nvswitch[0-9]*")),
        runs_fabric_manager="nv-fabricmanage" in programs,
        in_container=bool(_listed(root, ".dockerenv") or _listed(root / "run", ".containerenv"))
        or bool(re.search("docker|kubepods|containerd", _text(root / "proc/1/cgroup"))),
        in_wsl=bool(_listed(root / "dev", "dxg")),
    )


def _listed(folder: Path, pattern: str) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.glob(pattern))
    return []


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace").strip()
    return ""
