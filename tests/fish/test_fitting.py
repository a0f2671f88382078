import numpy as np
import pytest
from scipy.optimize import least_squares

from napari_tas.fish.detection.fitting import fit_dots
from support.dots import expose, light


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("planes", [1, 11])
def test_the_fit_equals_scipys_least_squares(planes, gaps):
    middle = (planes - 1) / 2
    place = (middle + 0.3 * (planes > 1), 5.4, 4.7)
    image = expose(light((planes, 11, 11), [place], (1.8, 1.4, 1.4))).astype(np.float32)
    if gaps:
        image[:, :, 7:] = image[:, 4, 4] = np.nan
    z, y, x = np.nonzero(np.isfinite(image))

    def misfit(dot):
        base, height, *centre, sigma, sigma_z = dot
        across = ((y - centre[1]) ** 2 + (x - centre[2]) ** 2) / sigma**2
        deep = ((z - centre[0]) / sigma_z) ** 2 * (planes > 1)
        return base + height * np.exp(-(across + deep) / 2) - image[z, y, x]

    _, height, *centre, sigma, _ = least_squares(misfit, [100, 600, *place, 1.4, 1.8]).x
    fit = fit_dots(image, np.array([[middle, 5.0, 5.0]]), np.array([1.7]), 1.0)
    centre[0] *= planes > 1
    assert fit.centre[0] == pytest.approx(centre, abs=0.01)
    assert (fit.height[0], fit.sigma[0]) == pytest.approx((height, sigma), rel=0.005)
