"""Skyfold's major cycles around Radler's minor cycles (pip install radler).

skyfold simulate radio test.ms
python major_cycle.py test.ms 512 2asec       # writes radler-model.fits and radler-residual.fits
"""

import sys

import numpy as np
import radler
import skyfold

path, size, scale = sys.argv[1:]
with skyfold.Imager(path, size, scale, weight="briggs:0") as imager:
    psf, residual = imager.psf()[0, 0], imager.dirty()[0, 0]
    model = np.zeros_like(residual)

    settings = radler.Settings()
    settings.trimmed_image_height, settings.trimmed_image_width = residual.shape
    settings.pixel_scale.x = settings.pixel_scale.y = np.radians(imager.header()["CDELT2"])
    settings.minor_iteration_count, settings.major_loop_gain, settings.auto_threshold_sigma = 100000, 0.8, 5
    minor_cycles = radler.Radler(settings, psf, residual, model, np.radians(imager.beam.major))

    for cycle in range(1, 21):
        wants_more = minor_cycles.perform(cycle)  # it changes the model and the residual where they lie
        residual[...] = imager.residual(model)[0, 0]
        print(f"cycle {cycle}: model {model.sum():.3f} Jy, residual RMS {residual.std():.5f} Jy")
        if not wants_more:
            break

    imager.write("radler-model.fits", model, unit="JY/PIXEL")
    imager.write("radler-residual.fits", residual)
