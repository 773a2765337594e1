"""Choosing a device, and what that leaves alone."""

import os

import pytest
import torch

from runner import UserError
from runner.machine import Machine
from runner.params import Hardware


def test_choosing_a_machine_leaves_the_callers_process_alone(monkeypatch):
    for name, value in {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("THP_MEM_ALLOC_ENABLE", raising=False)
    monkeypatch.setattr("runner.machine._device", lambda _: torch.device("cuda", 1))
    monkeypatch.setattr(torch.cuda, "set_device", pytest.fail)
    monkeypatch.setattr(torch.distributed, "init_process_group", pytest.fail)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    machine = Machine.choose(Hardware(precision="float32"))
    assert (machine.rank, machine.world, machine.gather("own")) == (0, 1, ["own"])
    assert not torch.backends.cudnn.benchmark
    assert "THP_MEM_ALLOC_ENABLE" not in os.environ


def test_a_gpu_that_torch_cannot_use_gives_the_cpu_and_says_why(monkeypatch, capsys):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nSearch for more")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert Machine.choose().device.type == "cpu"
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("no kernel image is available")
    with pytest.raises(UserError, match="can't use the device cuda: CUDA error"):
        Machine.choose(Hardware(device="cuda"))
    with pytest.raises(UserError, match="cuda:1 is not available; this machine has 1 cuda"):
        Machine.choose(Hardware(device="cuda:1"))


def test_no_workers_means_none_on_a_gpu_too():
    on_gpu = [Machine(Hardware(workers=count), torch.device("cuda"), torch.float32) for count in (0, None)]
    assert [machine.loader_workers > 0 for machine in on_gpu] == [False, True]
