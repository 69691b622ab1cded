"""PyTorch Geometric, DeepRobust and cleanlab, each set up to be as fast as it can."""

import torch

from bench.database import THREADS

torch.set_num_threads(THREADS)
# PyTorch 2.16 dropped this compiler. PyTorch Geometric 2.8 calls it on import, for pooling alone.
vars(torch.jit).setdefault("script", lambda compiled: compiled)
