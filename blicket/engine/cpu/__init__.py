"""The fused back end on a CPU: numba kernels that run a tape scene by scene, so that each scene stays in the cache.

They check no index. The compiler and the executor have checked every size by the time that they run.
"""
