"""A correct JAX program."""

import os

# By default JAX takes most of the GPU's memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax

gradient = jax.jit(jax.grad(lambda x: (x * x).sum()))
print(jax.default_backend(), gradient(jax.numpy.arange(4.0)))
