"""backward() on CPU tensors starts CUDA, so a worker that is forked afterwards cannot use it."""

import multiprocessing

import torch


def work():
    print(torch.ones(3, device="cuda").sum().item())


weights = torch.ones(3, requires_grad=True)
weights.sum().backward()  # <- forked-child

worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
