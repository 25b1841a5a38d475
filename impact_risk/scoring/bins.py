"""What LIME knows of one input's distribution."""

from dataclasses import dataclass
from math import erf, sqrt

import numpy as np
from numpy.typing import NDArray

from impact_risk.scoring.arrays import Floats

_erf = np.vectorize(erf, otypes=[np.float64])


@dataclass(frozen=True, eq=False)
class Bins:
    """Quartile bins, each holding a truncated normal; or one bin for each level of a choice or boolean.

    Bin b holds the values in (edges[b - 1], edges[b]]. A bin whose `std` is 0 holds only its `mean`.
    """

    edges: Floats
    frequency: Floats
    mean: Floats
    std: Floats
    low: Floats
    high: Floats

    @property
    def median(self) -> float:
        """Roughly: the top of the bin that brings the share to about a half."""
        return float(self.high[np.argmax(self.frequency.cumsum() > 0.45)])

    def share_below(self, thresholds: NDArray[np.float32]) -> Floats:
        """[bin, threshold]: the chance that a draw from the bin, once cast to float32, is below."""
        # A draw rounds up to the threshold from halfway down to the float32 before it.
        cuts = (thresholds.astype(np.float64) + np.nextafter(thresholds, np.float32(-np.inf))) / 2
        shares = (self.mean[:, None] < cuts).astype(np.float64)
        for which in np.flatnonzero(self.std > 0):
            ends = self.low[which], self.high[which]
            points = np.append(ends, np.clip(cuts, *ends))
            low, high, *inside = _erf((points - self.mean[which]) / (self.std[which] * sqrt(2)))
            shares[which] = (np.array(inside) - low) / (high - low)
        return shares
