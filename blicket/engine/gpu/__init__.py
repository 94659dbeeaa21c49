"""The fused back end on a GPU, in Triton. `launching.run` is the way in.

One kernel scores objects and pairs, and one walks the tape. Each runs again, with `back` set, for the gradients.
"""
