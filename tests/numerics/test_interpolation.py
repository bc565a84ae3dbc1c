import gc
import weakref

import numpy as np

from foldwise.numerics.interpolation import interpolate, locate


def test_rows_are_freed_without_the_garbage_collector():
    left, share = locate([0.0, 1.0], np.array([0.25]))
    alive = weakref.ref(share)
    gc.disable()
    try:
        assert interpolate(np.array([0.0, 8.0]), [(left, share)]).tolist() == [2.0]
        del share
        assert alive() is None
    finally:
        gc.enable()
