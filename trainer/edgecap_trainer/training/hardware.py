"""Where training runs: devices, machines and precision, through Lightning Fabric."""

import logging
import os
import socket
from dataclasses import dataclass
from functools import cache
from typing import Literal

import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies import DDPStrategy

from edgecap.errors import EdgecapError

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]


@dataclass(frozen=True)
class Hardware:
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    # Processes on each machine: one for each GPU.
    devices: int = 1
    nodes: int = 1
    # "auto" is mixed precision on CUDA and float32 on a CPU.
    precision: Literal["auto", "float", "bf16", "fp16"] = "auto"
    # Processes that make batches. With none, the training process makes them.
    workers: int = 0

    def __post_init__(self) -> None:
        """Refuses at once, since checking a data set can take an hour."""
        if self.uses_cuda and (gpus := torch.cuda.device_count()) < self.devices:
            raise EdgecapError(
                f"PyTorch sees {gpus} CUDA devices and this run needs {self.devices}: "
                "lower --devices or use --accelerator cpu"
            )
        if self.precision == "fp16" and not self.uses_cuda:
            raise EdgecapError("--precision fp16 needs a CUDA device: on a CPU use bf16 or float")

    @property
    def uses_cuda(self) -> bool:
        if self.accelerator == "auto":
            return torch.cuda.device_count() > 0
        return self.accelerator == "cuda"

    @property
    def processes(self) -> int:
        return self.devices * self.nodes


@cache
def launch(hardware: Hardware) -> Fabric:
    """Start or join the training processes. Later calls return the same group."""
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    logging.getLogger("lightning").setLevel(logging.WARNING)
    if hardware.processes > 1 and hardware.nodes == 1 and "MASTER_PORT" not in os.environ:
        _loopback_store()
    fabric = Fabric(
        accelerator="cuda" if hardware.uses_cuda else "cpu",
        devices=hardware.devices,
        num_nodes=hardware.nodes,
        # Which weights get a gradient depends on the objectives in use.
        strategy=DDPStrategy(find_unused_parameters=True) if hardware.processes > 1 else "auto",
        precision=_precision(hardware),
    )
    fabric.launch()
    return fabric


def _precision(hardware: Hardware) -> Precision:
    if hardware.precision == "auto" and hardware.uses_cuda:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return "bf16-mixed" if native else "16-mixed"
    mixed: dict[str, Precision] = {"bf16": "bf16-mixed", "fp16": "16-mixed"}
    return mixed.get(hardware.precision, "32-true")


@cache
def _loopback_store() -> "torch.distributed.TCPStore":
    """Left to itself, PyTorch takes unauthenticated rendezvous calls on every interface.

    The process group reuses this server, which the cache keeps alive.
    """
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    os.environ.update(MASTER_ADDR=host, MASTER_PORT=str(port))
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(variable, socket.if_indextoname(1))
    return torch.distributed.TCPStore(
        host,
        port,
        is_master=True,
        wait_for_workers=False,
        multi_tenant=True,
        master_listen_fd=listener.detach(),
    )
