"""Training of the three networks, with torch, numpy, scipy, numba and safetensors alone."""
