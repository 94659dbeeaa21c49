"""Which facts a program uses more than once, and so whether its tape is exact."""

INDEPENDENT = 0  # no fact is used twice
FACTORED = 1  # the shared facts were factored out, so the tape is exact
ENTANGLED = 2  # the tape takes shared facts for independent ones
OFF_TAPE = 3  # no instructions compute it
