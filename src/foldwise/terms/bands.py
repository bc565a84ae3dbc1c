"""An input cut into a few bands, so that a function of it is a short lookup table.

A number's break is a pair of knots so close that no value lies between them. Being straight between
knots then makes a step, so whatever serves curves serves bands too.
"""

from dataclasses import dataclass, field

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import Apart
from foldwise.terms.axis import Axis
from foldwise.terms.readings import Readings

_OTHER_MODES = 0.03  # their prior variance beside the first's, to begin with


@dataclass(frozen=True, eq=False)
class BandAxis(Axis):
    # Each place's band. A label's last two places, of other and unseen levels, are past the last.
    bands: Array = field(kw_only=True)
    breaks: Array = field(kw_only=True)  # a value at a break is in the band above it

    @property
    def count(self) -> int:
        return int(self.modes.shape[1] + 1)

    def band(self, readings: Readings) -> Array:
        left, share = self.place(readings)
        return np.asarray(self.bands[left if share is None else left + (share > 0.5)])

    @property
    def first_places(self) -> Array:
        """For each place, the first one of its band."""
        return np.asarray(np.unique(self.bands, return_index=True)[1][self.bands])

    @property
    def exact_knots(self) -> Array:
        """For values as they were read. A fit's have been scaled, so its `knots` leave room."""
        if not len(self.breaks):
            return self.knots
        return np.column_stack([np.nextafter(self.breaks, -np.inf), self.breaks]).ravel()


def number_bands(
    position: int, breaks: Array, room: float, apart: Apart, shares: Array, likely: Array
) -> BandAxis:
    """`shares` and `likely` are as `_modes` takes them. With no break, the knots are 0 and 1."""
    knots = np.c_[breaks - 2 * room, breaks - room].ravel() if len(breaks) else np.arange(2.0)
    bands = np.minimum((np.arange(len(knots)) + 1) // 2, len(breaks))
    bands = np.r_[bands, np.arange(len(apart)) + len(breaks) + 1].astype(int)
    modes, spectra = _modes(shares, likely)
    mass = (shares / np.bincount(bands))[bands]
    return BandAxis(position, modes[bands], spectra, mass, knots, apart, bands=bands, breaks=breaks)


def label_bands(position: int, band_of_level: Array, shares: Array, likely: Array) -> BandAxis:
    """A level whose band is −1 counts as unseen."""
    levels, (modes, spectra) = np.flatnonzero(band_of_level >= 0), _modes(shares, likely)
    place_of_level = np.full(len(band_of_level), len(levels) + 1)
    place_of_level[levels] = np.arange(len(levels))
    bands = np.r_[band_of_level[levels], len(shares), len(shares)]  # no level is among the others
    mass = (np.r_[shares, 0] / np.bincount(bands))[bands]
    modes, none = np.pad(modes, ((0, 1), (0, 0)))[bands], np.zeros(0)
    return BandAxis(
        position, modes, spectra, mass, none, (), levels, place_of_level, bands=bands, breaks=none
    )


def _modes(shares: Array, likely: Array) -> tuple[Array, Array]:
    """Every function of bands with these shares of the rows that averages 0. The first are the
    `likely` ones (bands, any), and the rest have a prior of their own."""
    root, count = np.sqrt(np.maximum(shares, 1e-9)), len(shares)
    spanned = np.linalg.qr(
        np.c_[np.ones(count), likely[:, : count - 1]] * root[:, None], "complete"
    )
    is_likely = np.arange(count - 1) < likely.shape[1]
    spectra = np.array([np.where(is_likely, 1, 1e-4), np.where(is_likely, 1e-4, _OTHER_MODES)])
    return spanned[0][:, 1:] / root[:, None], spectra
