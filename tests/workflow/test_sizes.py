import numpy as np
from pytest import approx

from foldwise.workflow.search.sizes import choose_size, pooled_losses


def test_one_folds_spike_does_not_choose_the_size():
    ordinary = np.array([1.5, 1.2, 1.0, 0.9, 0.9])
    folds = [ordinary] * 4 + [ordinary + np.array([0, 0, 3, 3, 3])]
    pooled, steady = pooled_losses(folds, [1] * 5, [1] * 5)
    assert pooled == approx([1.5, 1.2, 1.6, 1.5, 1.5])
    assert choose_size(steady, baseline=2, rows=1000, most=None) == 4


def test_a_rise_in_every_fold_is_no_spike():
    pooled, steady = pooled_losses([np.array([1.2, 1.0, 1.4])] * 5, [1] * 5, [1] * 5)
    assert steady == approx(pooled)


def test_an_effect_must_buy_its_price():
    assert choose_size(np.array([1.5, 1.01, 1.0005, 1.0]), baseline=3, rows=1000, most=None) == 3
    assert choose_size(np.array([1.5, 1.01, 1.0005, 1.0]), baseline=3, rows=1000, most=4) == 4
