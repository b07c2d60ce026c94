"""A correct CuPy program."""

import cupy

with cupy.cuda.Stream():
    values = cupy.arange(1000, dtype=cupy.float32).reshape(10, 100)
    print(float((values @ values.T).sum()))
